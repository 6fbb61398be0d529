/* A recording's JSON, as programs write it: also in UTF-16, and with strings that are not all characters. */
#include "sandbox/gateway/http/har_reader.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

enum {
    ESCAPE_LENGTH = 6, /* \uD83D */
    PARSE_FLAGS = JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL
};

static bool starts_with(const struct buffer *text, const char *bytes)
{
    return strncmp(buffer_text(text), bytes, strlen(bytes)) == 0;
}

/* PowerShell saves text so. TEXT stays as it is unless all of it converts. */
static void convert_utf16(struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    size_t size = text->length / 2 * 3 + 1, room = size - 1, left = text->length;
    char *converted = memory_alloc(size), *out = converted, *in = text->data;
    struct buffer dropped = {converted, 0, size};
    if (iconv(converter, &in, &left, &out, &room) != (size_t)-1) {
        dropped = *text;
        *text = (struct buffer){converted, (size_t)(out - converted), size};
    }
    buffer_free(&dropped);
    iconv_close(converter);
}

/* Whether AT is the escape of half a surrogate pair, whose second digit is one of SECOND. */
static bool is_half(const char *at, const char *second)
{
    return strncmp(at, "\\u", 2) == 0 && (at[2] == 'd' || at[2] == 'D') && at[3] && strchr(second, at[3]) &&
           at[4] && at[5];
}

/* JavaScript writes half a pair where it has cut a string, and jansson refuses the file for it. */
static void repair_escapes(struct buffer *text)
{
    static const char high[] = "89abAB", low[] = "cdefCDEF";
    for (char *at = text->data; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (is_half(at, high) && is_half(at + ESCAPE_LENGTH, low))
            at += ESCAPE_LENGTH;
        else if (is_half(at, high) || is_half(at, low))
            memset(at + 2, 'f', ESCAPE_LENGTH - 2);
    }
}

static void repair_bytes(struct buffer *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    bool exact;
    AUTO_JSON json_t *characters = text_json_n(text->data, text->length, &exact);
    if (exact)
        return;
    buffer_free(text);
    buffer_add(text, json_string_value(characters), json_string_length(characters));
    for (char *at = text->data; (at = strstr(at, replacement));)
        at = mempcpy(at, HAR_REPAIR, strlen(HAR_REPAIR));
}

json_t *har_parse(int fd, bool *repaired, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (buffer_read(&text, fd, HAR_LIMIT) < 0) {
        error_format(err, errno, "read it, up to %d MiB", HAR_LIMIT >> 20);
        return NULL;
    }
    if (starts_with(&text, "PK\3\4") || starts_with(&text, "\x1f\x8b")) {
        error_format(err, 0, "it is compressed; unpack it, and name the .har file");
        return NULL;
    }
    if (starts_with(&text, "\xff\xfe") || starts_with(&text, "\xfe\xff"))
        convert_utf16(&text);
    json_error_t error;
    json_t *document = text_parse_json_file(buffer_text(&text), text.length, PARSE_FLAGS, &error);
    *repaired = !document && text.length;
    if (*repaired) {
        repair_escapes(&text);
        repair_bytes(&text);
        document = text_parse_json_file(text.data, text.length, PARSE_FLAGS, &error);
    }
    if (!document)
        error_format(err, 0, "it is not JSON: line %d: %s", error.line, error.text);
    return document;
}

const char *har_text(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    const char *text = json_string_value(member);
    return text && strlen(text) == json_string_length(member) ? text : "";
}

double har_number(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    if (json_is_number(member))
        return json_number_value(member);
    const char *text = har_text(object, key);
    return *text && !text[strspn(text, "0123456789")] ? strtod(text, NULL) : -1;
}
