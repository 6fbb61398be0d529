/* The range of file timestamps that a change since the start of a call can have. */
#include "sandbox/staging/period.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "lib/base/fd.h"
#include "sandbox/staging/files.h"

enum {
    SECOND_NS = 1000 * 1000 * 1000,
    JITTER_NS = 1000 * 1000, /* a smaller difference comes from reading two clocks in turn */
    READINGS = 10
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static int64_t read_offset(void)
{
    for (int tries = 1;; tries++) {
        int64_t before = read_clock(CLOCK_BOOTTIME), real = read_clock(CLOCK_REALTIME);
        if (read_clock(CLOCK_BOOTTIME) - before < JITTER_NS / 2 || tries == READINGS)
            return real - before;
    }
}

void period_begin(struct period *out, int directory)
{
    *out = (struct period){.began_since_boot_ns = read_clock(CLOCK_BOOTTIME),
                           .offsets_ns = {read_offset()},
                           .count = 1,
                           .is_remote = !files_are_local(directory)};
    /* A timestamp from the kernel itself, since a preloaded library can give this process another time. */
    AUTO_FD int file = memfd_create("stamp", MFD_CLOEXEC);
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0)
        out->began = status.st_ctim;
    else
        clock_gettime(CLOCK_REALTIME_COARSE, &out->began);
}

void period_sample(struct period *period)
{
    int64_t offset = read_offset();
    for (size_t i = 0; i < period->count; i++)
        if (llabs(offset - period->offsets_ns[i]) < JITTER_NS)
            return;
    if (period->count == TIME_WINDOW_MAX_OFFSETS)
        period->has_overflowed = true;
    else
        period->offsets_ns[period->count++] = offset;
}

bool period_covers(struct period *period, struct timespec timestamp)
{
    int64_t seconds;
    if (__builtin_sub_overflow(timestamp.tv_sec, period->began.tv_sec, &seconds) || seconds > INT32_MAX ||
        seconds < INT32_MIN)
        return period->is_remote;
    period_sample(period);
    /* The extra second allows for the coarse clock, from which `began` comes. */
    int64_t length = read_clock(CLOCK_BOOTTIME) - period->began_since_boot_ns + SECOND_NS;
    for (size_t i = 0; i < period->count; i++) {
        int64_t after = seconds * SECOND_NS + timestamp.tv_nsec - period->began.tv_nsec -
                        (period->offsets_ns[i] - period->offsets_ns[0]);
        if (after > 0 && (after <= length || period->is_remote))
            return true;
    }
    return period->has_overflowed;
}
