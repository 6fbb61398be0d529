/* Numbers in the kernel's text files, and arithmetic on them that cannot wrap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include "lib/base/buffer.h"

/* Replaces OUT with the whole file at the formatted path under DIR. Sets errno. */
PRINTF(3) int counters_read(struct buffer *out, int dir, const char *format, ...);
/* What follows KEY on the first line that starts with it, or NULL. KEY includes its colon or space. */
const char *counters_find(const char *text, const char *key);
/* The number there; 0 if there is no such line. */
uint64_t counters_get(const char *text, const char *key);
/* The number in column INDEX, from 0, of a line whose columns are set apart by spaces; 0 past its end. */
uint64_t counters_column(const char *line, unsigned index);
/* User and system time together. */
uint64_t counters_cpu_us(const struct rusage *usage);

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* By how much A exceeds B, or 0. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
