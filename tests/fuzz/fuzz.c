/* What the harnesses share. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_one((const char *)bytes, length);
    return 0;
}

void fuzz_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s\n", memory_format(format, arguments));
    va_end(arguments);
    abort();
}

void fuzz_check_same(const char *a, const char *b)
{
    if (strcmp(a, b) != 0)
        fuzz_fail("these should be the same:\n%s\n%s", a, b);
}

void fuzz_lines(const char **out, size_t count, struct arena *arena, const char *bytes, size_t length)
{
    const char *rest = arena_copy_n(arena, bytes, length);
    for (size_t i = 0; i < count; i++) {
        size_t size = strcspn(rest, "\n");
        out[i] = arena_copy_n(arena, rest, size);
        rest += size + (rest[size] == '\n');
    }
}
