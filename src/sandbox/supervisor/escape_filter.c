/* Splits a tool's output into characters and escape sequences (ECMA-48), and keeps what the rules allow. */
#include "sandbox/supervisor/escape_filter.h"

#include <stdio.h>
#include <string.h>

enum {
    SHIFT_OUT = 0x0e,
    SHIFT_IN = 0x0f,
    CANCEL = 0x18,
    SUBSTITUTE = 0x1a,
    ESC = 0x1b,
    DELETE = 0x7f,
    C1_FIRST = 0x80,
    C1_OSC = 0x9d,
    C1_LAST = 0x9f
};

static const char replacement[] = "\xef\xbf\xbd";

static void count_removed(struct escape_filter *filter, const char *sequence)
{
    struct escape_removals *removed = &filter->removed;
    if (escape_rules_is_clipboard(sequence))
        removed->clipboard++;
    else if (removed->others++ == 0)
        snprintf(removed->sample, sizeof removed->sample, "%.*s", ESCAPE_SAMPLE_SIZE - 1, sequence);
}

static void add_to_sequence(struct escape_filter *filter, const void *bytes, size_t length)
{
    if (filter->length + length >= sizeof filter->sequence) {
        filter->invalid = true;
        return;
    }
    memcpy(filter->sequence + filter->length, bytes, length);
    filter->length += length;
    filter->sequence[filter->length] = '\0';
}

static void abandon(struct escape_filter *filter)
{
    /* A lone ESC does nothing. */
    if (filter->phase != ESCAPE_IN_TEXT && filter->length > 1)
        count_removed(filter, filter->sequence);
    filter->phase = ESCAPE_IN_TEXT;
}

static void begin(struct escape_filter *filter)
{
    abandon(filter);
    filter->phase = ESCAPE_IN_SEQUENCE;
    filter->length = 0;
    filter->invalid = false;
    add_to_sequence(filter, "\033", 1);
}

static void finish(struct escape_filter *filter, struct buffer *out, const char *terminator)
{
    enum escape_verdict verdict = ESCAPE_REFUSED;
    if (!filter->invalid)
        verdict = escape_rules_check(&filter->terminal, filter->sequence);
    if (verdict == ESCAPE_ALLOWED) {
        buffer_add(out, filter->sequence, filter->length);
        buffer_add_text(out, terminator);
    } else if (verdict == ESCAPE_REFUSED) {
        count_removed(filter, filter->sequence);
    }
    filter->phase = ESCAPE_IN_TEXT;
}

static void emit_control(struct escape_filter *filter, struct buffer *out, unsigned char byte)
{
    struct terminal_state *terminal = &filter->terminal;
    if (byte == SHIFT_OUT)
        terminal->changes |= TERMINAL_SHIFT;
    if (byte == SHIFT_IN)
        terminal->changes &= ~(unsigned)TERMINAL_SHIFT;
    if (byte == SHIFT_OUT || byte == SHIFT_IN)
        terminal_state_note_pen(terminal, (char[]){(char)byte, '\0'});
    if (byte == '\n' || byte == '\t')
        filter->mid_line = byte == '\t';
    buffer_add(out, &byte, 1);
}

static void emit_text(struct escape_filter *filter, struct buffer *out, const void *bytes, size_t length)
{
    filter->mid_line = true;
    buffer_add(out, bytes, length);
}

/* BYTE is printable. */
static void continue_sequence(struct escape_filter *filter, struct buffer *out, unsigned char byte)
{
    bool is_first = filter->length == 1;
    add_to_sequence(filter, &byte, 1);
    if (is_first && strchr("]PX^_k", byte))
        filter->phase = ESCAPE_IN_STRING;
    else if (filter->sequence[1] == '[' ? !is_first && byte >= '@' : byte >= '0')
        finish(filter, out, "");
}

static void take_in_sequence(struct escape_filter *filter, struct buffer *out, unsigned char byte)
{
    if (byte == CANCEL || byte == SUBSTITUTE)
        abandon(filter);
    else if (byte < ' ')
        emit_control(filter, out, byte); /* as terminals do, and go on with the sequence */
    else if (byte != DELETE)
        continue_sequence(filter, out, byte);
}

static void take_in_string(struct escape_filter *filter, struct buffer *out, unsigned char byte)
{
    if (byte == '\a' && filter->sequence[1] == ']') {
        finish(filter, out, "\a");
    } else if (byte == CANCEL || byte == SUBSTITUTE) {
        abandon(filter);
    } else if (byte == '\n') {
        /* A string with no end then costs one line, and not the rest of the output. */
        abandon(filter);
        emit_control(filter, out, byte);
    } else if (byte < ' ' || byte == DELETE) {
        filter->invalid = true;
    } else {
        add_to_sequence(filter, &byte, 1);
    }
}

static void take_ascii(struct escape_filter *filter, struct buffer *out, unsigned char byte)
{
    if (filter->phase == ESCAPE_AT_STRING_END) {
        if (byte == '\\') {
            finish(filter, out, "\033\\");
            return;
        }
        /* This ESC starts a new sequence, so one that is wrapped for tmux or screen is checked like any
         * other. */
        begin(filter);
    }
    if (byte == ESC && filter->phase == ESCAPE_IN_STRING)
        filter->phase = ESCAPE_AT_STRING_END;
    else if (byte == ESC)
        begin(filter);
    else if (filter->phase == ESCAPE_IN_STRING)
        take_in_string(filter, out, byte);
    else if (filter->phase == ESCAPE_IN_SEQUENCE)
        take_in_sequence(filter, out, byte);
    else if (byte < ' ')
        emit_control(filter, out, byte);
    else
        emit_text(filter, out, &byte, 1);
}

/* BYTES are a character beyond ASCII, or one byte that is part of none. */
static void take_character(struct escape_filter *filter, struct buffer *out, const unsigned char *bytes,
                           size_t length)
{
    unsigned char last = bytes[length - 1];
    bool is_c1 = (length == 1 || bytes[0] == 0xc2) && last >= C1_FIRST && last <= C1_LAST;
    if (filter->phase == ESCAPE_IN_STRING && !is_c1) {
        filter->invalid |= length == 1;
        add_to_sequence(filter, bytes, length);
        return;
    }
    abandon(filter);
    /* Some terminals obey a C1 control, and others show U+FFFD. Mis-encoded text is full of them. */
    if (is_c1)
        emit_text(filter, out, replacement, strlen(replacement));
    else
        emit_text(filter, out, bytes, length);
    filter->after_c1_osc = is_c1 && last == C1_OSC;
}

static void take_broken_character(struct escape_filter *filter, struct buffer *out)
{
    for (size_t i = 0; i < filter->character_length; i++)
        take_character(filter, out, &filter->character[i], 1);
    filter->character_length = 0;
}

/* The length of the UTF-8 character that starts with LEAD; 1 if LEAD is not a valid lead byte. */
static size_t character_size(unsigned char lead)
{
    if (lead < 0xc2 || lead > 0xf4)
        return 1;
    return 2U + (lead >= 0xe0) + (lead >= 0xf0);
}

/* A lax terminal could decode an overlong form as ESC, or read a surrogate as three single bytes. */
static bool continues_character(const struct escape_filter *filter, unsigned char byte)
{
    unsigned char lead = filter->character_length == 1 ? filter->character[0] : 0;
    if ((lead == 0xe0 && byte < 0xa0) || (lead == 0xed && byte >= 0xa0) || (lead == 0xf0 && byte < 0x90) ||
        (lead == 0xf4 && byte >= 0x90))
        return false;
    return (byte & 0xc0) == 0x80;
}

static void take_byte(struct escape_filter *filter, struct buffer *out, unsigned char byte)
{
    if (filter->character_length && !continues_character(filter, byte))
        take_broken_character(filter, out);
    if (filter->after_c1_osc && byte >= '0' && byte <= '9')
        count_removed(filter, (char[]){(char)C1_OSC, (char)byte, '\0'});
    filter->after_c1_osc = false;
    if (byte < C1_FIRST) {
        take_ascii(filter, out, byte);
        return;
    }
    filter->character[filter->character_length++] = byte;
    if (filter->character_length == character_size(filter->character[0])) {
        take_character(filter, out, filter->character, filter->character_length);
        filter->character_length = 0;
    }
}

/* The fast path: how many of BYTES are printable ASCII outside any sequence. */
static size_t plain_length(const struct escape_filter *filter, const char *bytes, size_t length)
{
    if (filter->phase != ESCAPE_IN_TEXT || filter->character_length || filter->after_c1_osc)
        return 0;
    size_t count = 0;
    while (count < length && bytes[count] >= ' ' && bytes[count] <= '~')
        count++;
    return count;
}

void escape_filter_add(struct escape_filter *filter, struct buffer *out, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t plain = plain_length(filter, bytes + at, length - at);
        if (plain)
            emit_text(filter, out, bytes + at, plain);
        else
            take_byte(filter, out, (unsigned char)bytes[at]);
        at += plain ? plain : 1;
    }
}

void escape_filter_end(struct escape_filter *filter, struct buffer *out)
{
    take_broken_character(filter, out);
    abandon(filter);
    terminal_state_undo(out, filter->terminal.changes);
    filter->terminal.changes = 0;
    filter->terminal.pen[0] = '\0';
}
