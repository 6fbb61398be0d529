/* Detects that a jail has been idle since its last sample, at far less cost than a new sample. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/limits/proc_snapshot.h"

enum {
    IDLE_CHECK_FILE_LIMIT = 64 /* one for each thread, and one more for each process */
};

/* Open files of /proc, and their contents. A zeroed one has none, and never reports the jail idle. */
struct idle_check {
    int files[IDLE_CHECK_FILE_LIMIT];
    size_t count;
    struct buffer contents;
};

/*
 * Records the jail's state, unless it is too large or is changing. Call it just before a snapshot, so that
 * whatever that snapshot misses counts as a change.
 */
void idle_check_begin(struct idle_check *idle_check, int proc);
/* Whether no thread has run, and no process has changed in size, since then. SNAPSHOT is that snapshot. */
bool idle_check_is_idle(const struct idle_check *idle_check, const struct proc_snapshot *snapshot);
void idle_check_end(struct idle_check *idle_check);
