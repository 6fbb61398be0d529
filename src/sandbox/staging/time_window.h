/*
 * The range of file timestamps that a change since the start of a call can have. The clock can be set
 * meanwhile, and files can have timestamps from before it was set back, so "later than the start" is no test.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    TIME_WINDOW_MAX_OFFSETS = 32
};

struct time_window {
    struct timespec began;
    int64_t began_since_boot_ns;
    int64_t offsets_ns[TIME_WINDOW_MAX_OFFSETS]; /* each one seen, of real time from boot time */
    size_t count;
    bool has_overflowed;
    bool is_remote; /* timestamps come from another machine's clock */
};

/* For the files beneath DIRECTORY. */
void time_window_begin(struct time_window *out, int directory);
/* Records whether the clock has been set. A jump that is undone between two samples is missed. */
void time_window_sample(struct time_window *window);
/* Whether a file that changed since the start could have TIMESTAMP. */
bool time_window_covers(struct time_window *window, struct timespec timestamp);
