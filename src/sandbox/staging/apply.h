/*
 * Applies one side of a change: puts it into the workdir, and what it displaces into the other side's slots.
 * A commit and an undo are this, in opposite directions, and a redo is a commit again.
 *
 * Files move only by rename, so this can be interrupted anywhere and run again, and it can be rolled back.
 */
#pragma once

#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

enum apply_result {
    APPLY_DONE,
    APPLY_REVERTED, /* it failed, and all is as before; with EAGAIN if the host wrote meanwhile */
    APPLY_STUCK,    /* it failed part way; run it again */
};

/* Clears the progress marks of the last apply_side. Never call it while one is unfinished. */
int apply_prepare(const struct stage *stage, enum side to, struct error *err);
/* LEAVING is what the check for conflicts saw, sorted, or NULL after a crash. */
enum apply_result apply_side(const struct stage *stage, int workdir, enum side to,
                             const struct file_list *leaving, const struct writers *writers,
                             struct error *err);
/*
 * Afterwards, a directory that has moved to a slot may be some process's cwd, and that process could make
 * files there. This replaces such directories with copies, so that it finds its own removed.
 */
void apply_detach_displaced_directories(const struct stage *stage, enum side to);
