/* Base64, for Basic authentication and for recordings. */
#include "gateway/http/base64.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>

char *base64_encode(struct arena *arena, const char *bytes, size_t length)
{
    char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)bytes, (int)length);
    return text;
}

char *base64_decode(struct arena *arena, const char *text, size_t *length)
{
    size_t size = strlen(text), padding = strlen(strchrnul(text, '='));
    if (size > INT_MAX || padding > 2)
        return NULL;
    char *bytes = arena_alloc(arena, size / 4 * 3 + 1);
    int decoded = EVP_DecodeBlock((unsigned char *)bytes, (const unsigned char *)text, (int)size);
    if (decoded < (int)padding)
        return NULL;
    *length = (size_t)decoded - padding;
    bytes[*length] = '\0';
    return bytes;
}
