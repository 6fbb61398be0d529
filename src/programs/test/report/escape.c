/* Escapes a record's strings. */
#include "programs/test/report/escape.h"

#include <ctype.h>
#include <string.h>

static bool starts_with(const char *bytes, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

/* How many bytes to escape that text_add_printable cannot take, or would let through. */
static size_t forbidden_length(const char *bytes, size_t length)
{
    /* XML has no U+FFFE or U+FFFF. */
    if (starts_with(bytes, length, "\xef\xbf\xbe") || starts_with(bytes, length, "\xef\xbf\xbf"))
        return 3;
    /* In a JUnit file, this word makes Jenkins and GitLab publish the file that it names. */
    return *bytes == '\0' || starts_with(bytes, length, "[[ATTACHMENT");
}

const char *escape_bytes(struct arena *arena, const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer allowed = {0}, printable = {0}, defused = {0};
    for (size_t at = 0; at < length;) {
        size_t forbidden = forbidden_length(bytes + at, length - at);
        if (!forbidden)
            buffer_add(&allowed, bytes + at++, 1);
        for (; forbidden; forbidden--)
            buffer_printf(&allowed, "\\x%02x", (unsigned char)bytes[at++]);
    }
    text_add_printable(&printable, buffer_text(&allowed));
    escape_ci_commands(&defused, buffer_text(&printable), "\\x5b");
    return arena_copy(arena, buffer_text(&defused));
}

const char *escape_text(struct arena *arena, const char *text)
{
    return escape_bytes(arena, text, strlen(text));
}

const char *escape_value(struct arena *arena, const json_t *value)
{
    return escape_bytes(arena, json_string_value(value), json_string_length(value));
}

const char *escape_field(struct arena *arena, const json_t *object, const char *key)
{
    return escape_value(arena, json_object_get(object, key));
}

void escape_ci_commands(struct buffer *out, const char *text, const char *escape)
{
    for (const char *marks; (marks = strstr(text, "##"));) {
        const char *end = marks + strspn(marks, "#");
        while (isalpha((unsigned char)*end))
            end++;
        buffer_add(out, text, (size_t)(end - text));
        buffer_add_text(out, *end == '[' ? escape : "");
        text = end + (*end == '[');
    }
    buffer_add_text(out, text);
}

void escape_characters(struct buffer *out, const char *text, const char *special,
                       const char *const *replacements)
{
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            buffer_add_text(out, replacements[found - special]);
        else
            buffer_add(out, text, 1);
    }
}
