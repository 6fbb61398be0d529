/* The range of file timestamps that a change since the start of a call can have. */
#include "sandbox/staging/time_window.h"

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

void time_window_begin(struct time_window *out, int directory)
{
    *out = (struct time_window){.began_since_boot_ns = read_clock(CLOCK_BOOTTIME),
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

void time_window_sample(struct time_window *window)
{
    int64_t offset = read_offset();
    for (size_t i = 0; i < window->count; i++)
        if (llabs(offset - window->offsets_ns[i]) < JITTER_NS)
            return;
    if (window->count == TIME_WINDOW_MAX_OFFSETS)
        window->has_overflowed = true;
    else
        window->offsets_ns[window->count++] = offset;
}

bool time_window_covers(struct time_window *window, struct timespec timestamp)
{
    int64_t seconds;
    if (__builtin_sub_overflow(timestamp.tv_sec, window->began.tv_sec, &seconds) || seconds > INT32_MAX ||
        seconds < INT32_MIN)
        return window->is_remote;
    time_window_sample(window);
    /* The extra second allows for the coarse clock, from which `began` comes. */
    int64_t length = read_clock(CLOCK_BOOTTIME) - window->began_since_boot_ns + SECOND_NS;
    for (size_t i = 0; i < window->count; i++) {
        int64_t after = seconds * SECOND_NS + timestamp.tv_nsec - window->began.tv_nsec -
                        (window->offsets_ns[i] - window->offsets_ns[0]);
        if (after > 0 && (after <= length || window->is_remote))
            return true;
    }
    return window->has_overflowed;
}
