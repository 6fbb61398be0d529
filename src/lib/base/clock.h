/* Time: a monotonic clock for deadlines, and timestamps for records. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    TIMESTAMP_SIZE = 32
};

/* Microseconds since boot, not counting suspend. */
uint64_t clock_now_us(void);
/* Microseconds of CPU time that the calling thread has used. */
uint64_t clock_thread_cpu_us(void);
/* Milliseconds since 1970. */
uint64_t clock_unix_ms(void);
/* As in 2026-01-05T09:30:00.123Z. Returns OUT. */
const char *clock_format(char out[TIMESTAMP_SIZE], uint64_t unix_ms);
/* Whether A is later than B. */
bool clock_later(struct timespec a, struct timespec b);
