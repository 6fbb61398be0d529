/* A run of bytes that is read from its front. */
#include "sandbox/gateway/span.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_in(char c, const char *set)
{
    return c && strchr(set, c);
}

bool span_starts_in(struct span text, const char *set)
{
    return text.length && is_in(text.at[0], set);
}

bool span_is(struct span text, const char *word)
{
    return span_take_word(&text, word) && text.length == 0;
}

struct span span_trim(struct span text, const char *set)
{
    span_take_while(&text, set);
    while (text.length && is_in(text.at[text.length - 1], set))
        text.length--;
    return text;
}

const char *span_unescape(struct arena *arena, struct span text)
{
    char *plain = arena_alloc(arena, text.length + 1);
    for (char *end = plain; text.length; end++) {
        const char *at = text.at;
        bool is_escape = text.length > 2 && at[0] == '%' && isxdigit((unsigned char)at[1]) &&
                         isxdigit((unsigned char)at[2]);
        long byte = is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : 0;
        *end = (char)(byte ? byte : at[0]);
        span_take(&text, byte ? strlen("%20") : 1);
    }
    return plain;
}

struct span span_take(struct span *text, size_t length)
{
    struct span part = {text->at, length};
    *text = (struct span){text->at + length, text->length - length};
    return part;
}

struct span span_take_while(struct span *text, const char *set)
{
    size_t length = 0;
    while (length < text->length && is_in(text->at[length], set))
        length++;
    return span_take(text, length);
}

struct span span_take_until(struct span *text, const char *set)
{
    size_t length = 0;
    while (length < text->length && !is_in(text->at[length], set))
        length++;
    return span_take(text, length);
}

struct span span_take_token(struct span *text)
{
    size_t length = 0;
    while (length < text->length &&
           (isalnum((unsigned char)text->at[length]) || is_in(text->at[length], "!#$%&'*+-.^_`|~")))
        length++;
    return span_take(text, length);
}

bool span_take_word(struct span *text, const char *word)
{
    size_t length = strlen(word);
    if (text->length < length || strncasecmp(text->at, word, length) != 0)
        return false;
    span_take(text, length);
    return true;
}

bool span_take_line(struct span *out, struct span *text)
{
    const char *end = memchr(text->at, '\n', text->length);
    *out = span_take(text, end ? (size_t)(end - text->at) : text->length);
    if (out->length && out->at[out->length - 1] == '\r')
        out->length--;
    return span_take_word(text, "\n");
}
