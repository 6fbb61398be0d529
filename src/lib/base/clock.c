/* Time: a monotonic clock for deadlines, and timestamps for records. */
#include "lib/base/clock.h"

#include <stdio.h>
#include <time.h>

static uint64_t microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t clock_now_us(void)
{
    return microseconds(CLOCK_MONOTONIC);
}

uint64_t clock_thread_cpu_us(void)
{
    return microseconds(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t clock_unix_ms(void)
{
    return microseconds(CLOCK_REALTIME) / 1000;
}

const char *clock_format(char out[TIMESTAMP_SIZE], uint64_t unix_ms)
{
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm parts;
    size_t length = strftime(out, TIMESTAMP_SIZE, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(out + length, TIMESTAMP_SIZE - length, ".%03uZ", (unsigned)(unix_ms % 1000));
    return out;
}

bool clock_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}
