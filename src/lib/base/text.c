/* Untrusted bytes as text. */
#include "lib/base/text.h"

#include <float.h>
#include <limits.h>
#include <locale.h>
#include <resolv.h>
#include <string.h>
#include <uchar.h>
#include <unistd.h>
#include <wchar.h>

#include "lib/base/fd.h"

enum {
    JSON_PIECE_SIZE = 64 << 10
};

/* Only decoding runs in a UTF-8 locale: patterns and names are matched as bytes everywhere else. */
static locale_t enter_utf8(void)
{
    return uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
}

static void leave_utf8(locale_t previous)
{
    locale_t used = uselocale(previous);
    if (used != previous)
        freelocale(used);
}

/* The length of the character at BYTES, or 0 if there is none. */
static size_t decode(char32_t *character, const char *bytes, size_t length)
{
    size_t used = mbrtoc32(character, bytes, length, &(mbstate_t){0});
    if (used > length || *character > 0x10ffff)
        return 0;
    return used ? used : 1;
}

json_t *text_json_n(const char *bytes, size_t length, bool *exact)
{
    json_t *valid = json_stringn(length ? bytes : "", length);
    if (exact)
        *exact = valid != NULL;
    if (valid)
        return valid;

    AUTO_BUFFER struct buffer text = {0};
    locale_t previous = enter_utf8();
    for (size_t at = 0; at < length;) {
        char32_t character;
        size_t used = decode(&character, bytes + at, length - at);
        if (used)
            buffer_add(&text, bytes + at, used);
        else
            buffer_add_text(&text, "\xef\xbf\xbd");
        at += used ? used : 1;
    }
    leave_utf8(previous);
    return json_stringn(text.data, text.length);
}

json_t *text_json(const char *text)
{
    return text ? text_json_n(text, strlen(text), NULL) : json_null();
}

/* On allocation failure jansson would silently leave values out of a result or a record. */
__attribute__((constructor)) static void make_json_fail_closed(void)
{
    json_set_alloc_funcs(memory_alloc_raw, free);
}

size_t text_unfinished(const char *bytes, size_t length)
{
    for (size_t count = 1; count <= 3 && count <= length; count++) {
        unsigned char byte = (unsigned char)bytes[length - count];
        size_t needed = 1U + (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
        if ((byte & 0xc0) != 0x80)
            return count < needed ? count : 0;
    }
    return 0;
}

json_t *text_base64(const char *bytes, size_t length)
{
    size_t size = (length + 2) / 3 * 4 + 1;
    AUTO_FREE char *encoded = memory_alloc(size);
    b64_ntop((const unsigned char *)bytes, length, encoded, size);
    return json_string(encoded);
}

bool text_decode_base64(struct buffer *out, const char *text)
{
    size_t size = strlen(text) + 1;
    AUTO_FREE unsigned char *bytes = memory_alloc(size);
    int length = size > INT_MAX ? -1 : b64_pton(text, bytes, size);
    if (length >= 0)
        buffer_add(out, bytes, (size_t)length);
    return length >= 0;
}

struct json_sink {
    struct buffer *pending;
    int fd; /* -1: keep it all */
    bool exact;
};

/* jansson does not escape DEL. It can only occur inside a string, where an escape is equivalent. */
static int add_json_piece(const char *piece, size_t length, void *argument)
{
    struct json_sink *sink = argument;
    for (const char *end = piece + length; piece < end;) {
        const char *del = memchr(piece, 0x7f, (size_t)(end - piece));
        buffer_add(sink->pending, piece, (size_t)((del ? del : end) - piece));
        buffer_add_text(sink->pending, del ? "\\u007F" : "");
        piece = del ? del + 1 : end;
        if (sink->fd >= 0 && sink->pending->length >= JSON_PIECE_SIZE) {
            if (fd_write_all(sink->fd, sink->pending->data, sink->pending->length) < 0)
                return -1;
            sink->pending->length = 0;
        }
    }
    return 0;
}

static int dump_json_line(struct json_sink sink, const json_t *value)
{
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(sink.exact ? DBL_DECIMAL_DIG : 12U);
    int status = json_dump_callback(value, add_json_piece, &sink, flags);
    buffer_add_text(sink.pending, "\n");
    return status;
}

void text_add_json_line(struct buffer *out, const json_t *value)
{
    dump_json_line((struct json_sink){out, -1, false}, value);
}

void text_add_exact_json_line(struct buffer *out, const json_t *value)
{
    dump_json_line((struct json_sink){out, -1, true}, value);
}

int text_write_json_line(int fd, const json_t *value)
{
    AUTO_BUFFER struct buffer pending = {0};
    if (dump_json_line((struct json_sink){&pending, fd, false}, value) < 0)
        return -1;
    return fd_write_all(fd, pending.data, pending.length);
}

json_t *text_read_json_file(int fd)
{
    AUTO_BUFFER struct buffer text = {0};
    if (lseek(fd, 0, SEEK_SET) < 0 || buffer_read(&text, fd, INT32_MAX) < 0)
        return NULL;
    return json_loadb(buffer_text(&text), text.length, JSON_ALLOW_NUL, NULL);
}

/* C0, DEL and C1; then the characters that break a line or reorder it on the screen. */
static bool is_control(char32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

void text_add_printable(struct buffer *out, const char *text)
{
    locale_t previous = enter_utf8();
    for (const char *end = text + strlen(text); text < end;) {
        char32_t character;
        size_t used = decode(&character, text, (size_t)(end - text));
        if (used && !is_control(character)) {
            buffer_add(out, text, used);
            text += used;
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    leave_utf8(previous);
}

void text_add_shell_word(struct buffer *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./_-";
    if (*text && !text[strspn(text, plain)]) {
        buffer_add_text(out, text);
        return;
    }
    buffer_add_text(out, "'");
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add(out, text, 1);
    }
    buffer_add_text(out, "'");
}

const char *text_shell_word(struct arena *arena, const char *text)
{
    AUTO_BUFFER struct buffer word = {0};
    text_add_shell_word(&word, text);
    return arena_copy(arena, buffer_text(&word));
}
