/* Tells that a jail has slept since its last sample, for much less than the price of a new one. */
#pragma once

#include "base/buffer.h"
#include "limits/census.h"

enum {
    STILLNESS_FILE_LIMIT = 64 /* one for each thread, and one more for each process */
};

/* Open files of /proc, and what they said. A zeroed one holds none, and vouches for nothing. */
struct stillness {
    int files[STILLNESS_FILE_LIMIT];
    size_t count;
    struct buffer said;
};

/*
 * Notes how the jail stands, unless it is too large or on the move. Call it just before a census, so that
 * whatever that one comes too early to see is a change.
 */
void stillness_begin(struct stillness *stillness, int proc);
/* Whether no thread has run, and no process has changed in size, since then. CENSUS is that census. */
bool stillness_holds(const struct stillness *stillness, const struct census *census);
void stillness_end(struct stillness *stillness);
