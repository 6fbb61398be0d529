/*
 * Puts one side of a change into the workdir, and what it displaces into the other side's slots. A commit
 * and an undo are this, in opposite directions, and a redo is a commit again.
 *
 * Files move only by rename, so this can be cut off anywhere and run again, and it can be run backwards.
 */
#pragma once

#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

enum exchange_end {
    EXCHANGE_DONE,
    EXCHANGE_REVERTED, /* it failed, and all is as before; with EAGAIN if the host came in between */
    EXCHANGE_STUCK,    /* it failed part way; run it again */
};

/* Before an exchange begins, and never while one is part way: forgets how far the last one got. */
int exchange_prepare(const struct stage *stage, enum side to, struct error *err);
/* LEAVING is what the check for conflicts saw, sorted, or NULL after a crash. */
enum exchange_end exchange_run(const struct stage *stage, int workdir, enum side to,
                               const struct file_list *leaving, const struct writers *writers,
                               struct error *err);
/*
 * Afterwards, a process may be standing in a directory that has left, and could make files in the slot. This
 * puts copies of the directories there, so that it finds its own removed.
 */
void exchange_remove_left_directories(const struct stage *stage, enum side to);
