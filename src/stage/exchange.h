/*
 * Puts one side of a change into the workdir, and what it displaces into the other side's slots. A commit
 * and an undo are this, in opposite directions.
 *
 * Files move only by rename, and whether a slot is filled tells how far a swap has got. So this can be cut
 * off anywhere and run again, and it can be run backwards.
 */
#pragma once

#include "stage/store.h"

enum exchange_end {
    EXCHANGE_DONE,
    EXCHANGE_REVERTED, /* it failed, and all is as before */
    EXCHANGE_STUCK,    /* it failed part way; run it again */
};

/* If RESUMED, it goes back rather than displace a file that has changed since the record's `checked`. */
enum exchange_end exchange_run(const struct stage *stage, int workdir, enum side to, bool resumed,
                               struct error *err);
