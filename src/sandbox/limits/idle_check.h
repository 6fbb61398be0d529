/* Tells that a jail has slept since its last sample, for much less than the price of a new one. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/limits/proc_snapshot.h"

enum {
    IDLE_CHECK_FILE_LIMIT = 64 /* one for each thread, and one more for each process */
};

/* Open files of /proc, and what they said. A zeroed one holds none, and vouches for nothing. */
struct idle_check {
    int files[IDLE_CHECK_FILE_LIMIT];
    size_t count;
    struct buffer said;
};

/*
 * Notes how the jail stands, unless it is too large or on the move. Call it just before a census, so that
 * whatever that one comes too early to see is a change.
 */
void idle_check_begin(struct idle_check *idle_check, int proc);
/* Whether no thread has run, and no process has changed in size, since then. CENSUS is that census. */
bool idle_check_holds(const struct idle_check *idle_check, const struct proc_snapshot *snapshot);
void idle_check_end(struct idle_check *idle_check);
