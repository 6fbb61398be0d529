/* Rewrites JSON's surrogate pairs as YAML escapes. */
#include "lib/policy/surrogates.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

enum {
    HALF_LENGTH = 6,   /* \uD83D */
    JOINED_LENGTH = 10 /* \U0001F600 */
};

static bool is_json(const char *bytes, size_t length)
{
    AUTO_JSON json_t *parsed = text_parse_json_file(bytes, length, JSON_DECODE_INT_AS_REAL, NULL);
    return parsed != NULL;
}

static unsigned code_unit(const char *escape)
{
    char digits[5] = {escape[2], escape[3], escape[4], escape[5]};
    return (unsigned)strtoul(digits, NULL, 16);
}

/* In valid JSON each backslash starts a whole escape within a string, and a high half has its low half. */
const char *surrogates_join(struct arena *arena, const char *bytes, size_t length)
{
    if (!memmem(bytes, length, "\\u", 2) || !is_json(bytes, length))
        return bytes;
    char *copy = arena_alloc(arena, length + 1), *out = copy;
    size_t saved = 0;
    for (const char *in = bytes; in < bytes + length;) {
        if (in[0] == '\\' && in[1] == 'u' && code_unit(in) >> 10 == 0xd800 >> 10) {
            unsigned high = code_unit(in) & 0x3ff, low = code_unit(in + HALF_LENGTH) & 0x3ff;
            out += snprintf(out, JOINED_LENGTH + 1, "\\U%08X", 0x10000 + (high << 10 | low));
            in += HALF_LENGTH + HALF_LENGTH;
            saved += HALF_LENGTH + HALF_LENGTH - JOINED_LENGTH;
        } else if (in[0] == '\\') {
            out = mempcpy(out, in, 2);
            in += 2;
        } else if ((*out++ = *in++) == '"') {
            /* Pad after the string, so that later columns in error messages match the file. */
            out = (char *)memset(out, ' ', saved) + saved;
            saved = 0;
        }
    }
    return copy;
}
