/*
 * The renames between a workdir and slots on its file system. One file takes another's place by
 * RENAME_EXCHANGE, so that the name is never absent, and a second rename takes the other to its own slot.
 * Which slots are filled, and with which inode, tells how far a swap has got.
 */
#pragma once

#include "sandbox/staging/guard.h"

/* Set the first group of fields, and the rest to zero. */
struct swaps {
    const struct record *record;
    int workdir;
    enum side to;
    const struct writers *writers;
    const struct fingerprint_list *seen; /* stamps of what is to leave, or NULL after a crash */

    int slots[2];
    uint64_t *inodes; /* by swap: of what arrives */
    struct guard guard;
};

/* HOLDER has the slots. The inodes are kept in STAGE, and read from there if the renames HAVE_BEGUN. */
int swaps_open(struct swaps *swaps, int holder, int stage, bool have_begun, struct error *err);
/* Does what is left to do. It stops, with EAGAIN, at a file that the host has changed or wants to write. */
int swaps_forward(struct swaps *swaps, struct error *err);
/* The same test, of all that has left. */
int swaps_check(struct swaps *swaps, struct error *err);
/* Takes back all that it can: not a file that has arrived, and that the host has since written. */
int swaps_back(struct swaps *swaps, struct error *err);
int swaps_sync(const struct swaps *swaps, struct error *err);
/* Lets the writers go on. */
void swaps_close(struct swaps *swaps);
