/*
 * Keeps the host's writes from being lost while an exchange runs. It holds a lease on each file of both
 * sides, so a writer waits, and the exchange sees that it has come: for a file that leaves, it goes back,
 * and for one that has arrived, it does not. Names cannot be locked, so a tree is listed again once it has
 * moved.
 */
#pragma once

#include <sys/resource.h>

#include "sandbox/staging/conflicts.h"
#include "sandbox/staging/writers.h"

struct guard {
    const struct record *record;
    const struct writers *writers;
    struct arena arena;
    struct guarded_tree *trees; /* by swap, then by side */
    struct rlimit open_files;   /* as it was */
    rlim_t last_lease;          /* the highest descriptor that one may have */
};

void guard_begin(struct guard *out, const struct record *record, const struct writers *writers);
/* Leases SIDE of a swap, which lies at PLACE, and compares it with EXPECTED. PLACE's `files` are not set. */
void guard_add(struct guard *guard, enum side side, struct swap_tree place,
               const struct fingerprint_list *expected);
/* The same, for what is in a slot and has yet to arrive. */
void guard_add_unused(struct guard *guard, enum side side, struct swap_tree place);
/* Fails with EAGAIN unless it was as it should be, and had no writer. */
int guard_check_added(const struct guard *guard, enum side side, const struct swap *swap, struct error *err);
/* The same, or if the tree, which now lies at PLACE, has changed or got a writer since. */
int guard_check(const struct guard *guard, enum side side, struct swap_tree place, struct error *err);
void guard_release(struct guard *guard);
