/*
 * The time since a call began, as files are stamped in it. The clock can be set meanwhile, and files can have
 * stamps from before it was set back, so "later than the beginning" does not say that one has changed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    PERIOD_MAX_SETTINGS = 32
};

struct period {
    struct timespec began;
    int64_t began_since_boot_ns;
    int64_t offsets_ns[PERIOD_MAX_SETTINGS]; /* of the clock from the time since boot, as each was seen */
    size_t count;
    bool has_overflowed;
    bool is_remote; /* the files are stamped by another machine's clock */
};

/* For the files beneath DIRECTORY. */
void period_begin(struct period *out, int directory);
/* Notes whether the clock has been set. A setting that is taken back between two of these is missed. */
void period_sample(struct period *period);
/* Whether a file that changed since the beginning could have STAMP. */
bool period_covers(struct period *period, struct timespec stamp);
