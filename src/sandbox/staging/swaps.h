/*
 * The renames between a workdir and slots on its file system. One file replaces another by RENAME_EXCHANGE,
 * so that the name is never absent, and a second rename moves the displaced file to its own slot. Which slots
 * are filled, and with which inode, shows how far a swap has got.
 */
#pragma once

#include "sandbox/staging/lease_guard.h"

/* Set the first group of fields, and the rest to zero. */
struct swaps {
    const struct record *record;
    int workdir;
    enum side to;
    const struct writers *writers;
    const struct fingerprint_list *seen; /* as checked, or NULL after a crash */

    int slots[2];
    uint64_t *inodes; /* by swap: of what arrives */
    struct lease_guard guard;
};

/* The directory HOLDER has the slots. `inodes` is saved in STAGE, and read back if renames HAVE_BEGUN. */
int swaps_open(struct swaps *swaps, int holder, int stage, bool have_begun, struct error *err);
/* Does the remaining renames. Fails with EAGAIN at a file that the host has changed or wants to write. */
int swaps_forward(struct swaps *swaps, struct error *err);
/* The same test, of everything that has left the workdir. */
int swaps_check(struct swaps *swaps, struct error *err);
/* Rolls back all that it can: not a file that has arrived and that the host has since written. */
int swaps_back(struct swaps *swaps, struct error *err);
int swaps_sync(const struct swaps *swaps, struct error *err);
/* Releases the leases, which unblocks the writers. */
void swaps_close(struct swaps *swaps);
