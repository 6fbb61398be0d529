/*
 * The escape sequences that a tool may send to the caller's terminal, by the names of xterm's ctlseqs.
 *
 * What is listed draws, sets an input mode, or asks for an answer whose text the tool cannot choose. Left out
 * is whatever reaches past the screen (the clipboard, files, the printer, the window, programmable keys),
 * reads the screen or the title back, changes the default colors, or changes how later bytes are parsed.
 */
#include "sandbox/supervisor/escape_rules.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/glob.h"

#define DIGITS "0123456789"

enum {
    PARAMETER_LIMIT = 32,
    DIGIT_LIMIT = 5 /* a longer number could wrap, in a terminal, to one that is not listed */
};

/* A control sequence: CSI, a prefix, parameters, an intermediate and a final byte. */
struct control {
    char prefix[2], intermediate[2], final;
    unsigned parameters[PARAMETER_LIMIT]; /* 0 if left out; without their sub-parameters */
    bool has_parts[PARAMETER_LIMIT];      /* it had those, as in 38:5:1 */
    size_t count;                         /* at least 1 */
};

/* clang-format off */
/* Patterns for what follows the ESC. A stray end of a string; and what vim sends to see that it is ignored. */
static const char *const ignored[] = {"\\\\", "Pzz", "\\[0%m"};

static const char *const plain_escapes[] = {
    "[6789DEHMc]",    /* index, save and restore the cursor, set a tab, reset */
    "[<=>Zg]",        /* ANSI mode, keypad modes, identify, screen's visual bell */
    "#[34568]",       /* the size of a line */
    "%G", " F",       /* UTF-8, 7-bit answers */
    "[()*+][0-2A-Z]", /* character sets */
};

static const char *const strings[] = {
    "][012];*", "k*",                           /* titles */
    "]7;*", "]8;*", "]133;*", "]9;4;*", "]22;*", /* the directory, links, prompt marks, progress, the pointer */
    "]4;*", "]104", "]104;*",                   /* the palette */
    "]1[0-9];[?]", "]12;*", "]11[0-9]", "]11[0-9];", /* ask for a default color, set the cursor's, reset one */
    "P$q?", "P$q[ \"]?",                        /* ask for a setting */
};

static const struct {
    const char *prefix, *intermediate, *finals;
} controls[] = {
    {"", "", "@ABCDEFGHIJKLMPSTXZ`abdefgjk"}, /* move, insert, erase, scroll, repeat */
    {"", "", "cnxmrsu"},                      /* ask; rendition; margins; save and restore the cursor */
    {"", " ", "q@A"},                         /* the cursor's shape; scroll sideways */
    {"", "!", "p"},                           /* soft reset */
    {"", "$", "p"}, {"?", "$", "p"},          /* ask for a mode */
    {"?", "", "JKSWcmnu"},                    /* selective erase; tabs; the Linux console's cursor; ask */
    {">", "", "cmnqu"}, {"=", "", "cu"}, {"<", "", "u"}, /* identify; how keys are reported */
};

static const unsigned ansi_modes[] = {4, 12, 20, 34};
static const unsigned private_modes[] = {
    1, 3, 4, 5, 6, 7, 8, 12, 25, 40, 45, 66, 67, 69, 80,              /* cursor, keypad and layout */
    47, 1047, 1048, 1049,                                             /* the alternate screen */
    9, 1000, 1001, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1016,    /* mouse and focus */
    1034, 1035, 1036, 1039, 2004, 7727, 9001,                         /* keys and pastes */
    2026, 2027, 2031, 2048};                                          /* updates, widths, theme and size reports */
/* Ask for the window's state and size; push and pop its title. */
static const unsigned window_operations[] = {11, 13, 14, 15, 16, 18, 19, 22, 23};

static const struct {
    unsigned mode;
    char hides; /* the final byte that makes the change */
    enum terminal_change change;
} hiding_modes[] = {
    {7, 'l', TERMINAL_NO_WRAP},        {69, 'h', TERMINAL_SIDE_MARGINS},  {2026, 'h', TERMINAL_FROZEN},
    {47, 'h', TERMINAL_SCREEN_47},     {1047, 'h', TERMINAL_SCREEN_1047}, {1049, 'h', TERMINAL_SCREEN_1049}};
/* clang-format on */

static bool is_among(unsigned number, const unsigned *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return false;
}

static void set_change(struct terminal_state *state, enum terminal_change change, bool made)
{
    if (made)
        state->changes |= change;
    else
        state->changes &= ~(unsigned)change;
}

/* TEXT follows the CSI. */
static bool parse_control(struct control *out, const char *text)
{
    *out = (struct control){0};
    if (*text && strchr("<=>?", *text))
        out->prefix[0] = *text++;
    for (bool more = true; more; text += more) {
        size_t digits = strspn(text, DIGITS), length = strspn(text, DIGITS ":");
        if (digits > DIGIT_LIMIT || out->count == PARAMETER_LIMIT)
            return false;
        out->has_parts[out->count] = length > digits;
        out->parameters[out->count++] = digits ? (unsigned)strtoul(text, NULL, 10) : 0;
        text += length;
        more = *text == ';';
    }
    if (*text >= ' ' && *text <= '/')
        out->intermediate[0] = *text++;
    out->final = *text;
    return *text >= '@' && !text[1];
}

static bool is_control(const struct control *control, const char *prefix, const char *intermediate,
                       const char *finals)
{
    return strcmp(control->prefix, prefix) == 0 && strcmp(control->intermediate, intermediate) == 0 &&
           strchr(finals, control->final);
}

static bool has_only(const struct control *control, const unsigned *numbers, size_t count)
{
    for (size_t i = 0; i < control->count; i++)
        if (control->has_parts[i] || !is_among(control->parameters[i], numbers, count))
            return false;
    return true;
}

static bool is_listed(const struct control *control)
{
    if (is_control(control, "", "", "hl"))
        return has_only(control, ansi_modes, COUNT(ansi_modes));
    if (is_control(control, "?", "", "hlrs"))
        return has_only(control, private_modes, COUNT(private_modes));
    if (is_control(control, "", "", "t"))
        return is_among(control->parameters[0], window_operations, COUNT(window_operations));
    for (size_t i = 0; i < COUNT(controls); i++)
        if (is_control(control, controls[i].prefix, controls[i].intermediate, controls[i].finals))
            return true;
    return false;
}

/* Only a reset that stands alone counts: terminals differ on which numbers belong to a color before it. */
static void track_rendition(struct terminal_state *state, const struct control *control)
{
    const unsigned *numbers = control->parameters;
    /* The operands of a lone color must not be taken for the font numbers 11 to 20. */
    bool is_color = (numbers[0] == 38 || numbers[0] == 48) && !control->has_parts[0] &&
                    ((numbers[1] == 5 && control->count == 3) || (numbers[1] == 2 && control->count == 5));
    for (size_t i = 0; !is_color && i < control->count; i++)
        if (numbers[i] > 10 && numbers[i] <= 20)
            state->changes |= TERMINAL_FONT;
    set_change(state, TERMINAL_RENDITION, control->count > 1 || numbers[0] || control->has_parts[0]);
}

/* To restore a mode (r) may set it either way. */
static void track_private_mode(struct terminal_state *state, unsigned mode, char final)
{
    if ((mode == 1048 || mode == 1049) && final != 'h')
        state->changes |= TERMINAL_PEN;
    /* A saved cursor may still have wrapping off. */
    if (mode == 7 && final == 'h')
        return;
    for (size_t i = 0; i < COUNT(hiding_modes); i++)
        if (hiding_modes[i].mode == mode)
            set_change(state, hiding_modes[i].change, final == hiding_modes[i].hides || final == 'r');
}

static void track_control(struct terminal_state *state, const struct control *control, const char *sequence)
{
    if (is_control(control, "", "", "m")) {
        track_rendition(state, control);
        terminal_state_note_pen(state, sequence);
        return;
    }
    state->has_drawn |= !is_control(control, "", "", "K");
    if (is_control(control, "", "", "r"))
        set_change(state, TERMINAL_MARGINS, strcmp(sequence, "\033[r") != 0);
    if (is_control(control, "", "", "u"))
        state->changes |= TERMINAL_PEN;
    /* On a VT220 and its like, this turns wrapping off. */
    if (is_control(control, "", "!", "p"))
        state->changes |= TERMINAL_NO_WRAP;
    for (size_t i = 0; is_control(control, "?", "", "hlr") && i < control->count; i++)
        track_private_mode(state, control->parameters[i], control->final);
}

static void track_escape(struct terminal_state *state, const char *sequence)
{
    if (strchr("()*+", sequence[1])) {
        if (sequence[1] == '(')
            set_change(state, TERMINAL_CHARSET, sequence[2] != 'B');
        terminal_state_note_pen(state, sequence);
        return;
    }
    state->has_drawn = true;
    if (sequence[1] == '8')
        state->changes |= TERMINAL_PEN;
}

/* XTGETTCAP. Some terminals echo the names in their answer, so only hex digits are allowed. */
static bool is_capability_query(const char *text)
{
    return strncmp(text, "P+q", 3) == 0 && !text[3 + strspn(text + 3, DIGITS "abcdefABCDEF;")];
}

static void track_string(struct terminal_state *state, const char *text)
{
    /* With nothing but numbers and question marks, it only asks. */
    if (strncmp(text, "]4;", 3) == 0 && text[3 + strspn(text + 3, DIGITS ";?")])
        state->changes |= TERMINAL_PALETTE;
    if (strncmp(text, "]8;", 3) == 0)
        set_change(state, TERMINAL_LINK, strcmp(text, "]8;;") != 0);
    if (strcmp(text, "]104") == 0)
        set_change(state, TERMINAL_PALETTE, false);
}

enum escape_verdict escape_rules_check(struct terminal_state *state, const char *sequence)
{
    const char *text = sequence + 1;
    struct control control;
    if (text[0] == '[' && parse_control(&control, text + 1) && is_listed(&control))
        track_control(state, &control, sequence);
    else if (glob_match_any(STRING_LIST(plain_escapes), text, 0))
        track_escape(state, sequence);
    else if (glob_match_any(STRING_LIST(strings), text, 0) || is_capability_query(text))
        track_string(state, text);
    else
        return glob_match_any(STRING_LIST(ignored), text, 0) ? ESCAPE_IGNORED : ESCAPE_REFUSED;
    return ESCAPE_ALLOWED;
}

bool escape_rules_is_clipboard(const char *sequence)
{
    /* xterm's, kitty's and iTerm2's. */
    static const char *const patterns[] = {"]52;*", "]5522;*", "]1337;Copy*"};
    return glob_match_any(STRING_LIST(patterns), sequence + 1, 0);
}
