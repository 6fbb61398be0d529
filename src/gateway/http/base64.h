/* Base64, for Basic authentication and for recordings. */
#pragma once

#include "base/memory.h"

char *base64_encode(struct arena *arena, const char *bytes, size_t length);
/* NULL unless TEXT is padded base64. A NUL follows the *LENGTH bytes. */
char *base64_decode(struct arena *arena, const char *text, size_t *length);
