/* What the harnesses share. Each fuzz_NAME.c feeds one parser, in memory, and checks what comes out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/memory.h"

/* A harness defines this. Returns whether the parser took the input. BYTES are followed by no NUL. */
bool fuzz_one(const char *bytes, size_t length);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail("%s:%d: %s", __FILE__, __LINE__, #condition))
__attribute__((noreturn)) PRINTF(1) void fuzz_fail(const char *format, ...);
void fuzz_check_same(const char *a, const char *b);

/* The first COUNT lines of the input, which ends at a NUL; "" for those that it lacks. */
void fuzz_lines(const char **out, size_t count, struct arena *arena, const char *bytes, size_t length);
