/*
 * Keeps the host's writes from being lost during the renames. It holds a lease on each file of both sides, so
 * a writer blocks and is detected. A writer to a leaving file causes a rollback, and one to a file that has
 * arrived prevents that file's rollback. Names cannot be locked, so a tree is listed again once it has moved.
 */
#pragma once

#include <sys/resource.h>

#include "sandbox/staging/conflicts.h"
#include "sandbox/staging/writers.h"

struct lease_guard {
    const struct record *record;
    const struct writers *writers;
    struct arena arena;
    struct leased_tree *trees; /* by swap, then by side */
    struct rlimit open_files;  /* to be restored */
    rlim_t last_lease;         /* the highest descriptor that a lease may have */
};

void lease_guard_begin(struct lease_guard *out, const struct record *record, const struct writers *writers);
/* Leases SIDE of a swap, which lies at PLACE, and compares it with EXPECTED. PLACE's `files` are not set. */
void lease_guard_add(struct lease_guard *guard, enum side side, struct swap_tree place,
                     const struct fingerprint_list *expected);
/* Only leases it: for a side that is in its slot and has yet to arrive. */
void lease_guard_add_unused(struct lease_guard *guard, enum side side, struct swap_tree place);
/* Fails with EAGAIN unless, when it was added, it was as expected and had no writer. */
int lease_guard_check_added(const struct lease_guard *guard, enum side side, const struct swap *swap,
                            struct error *err);
/* Also fails if the tree, which now lies at PLACE, has changed or got a writer since. */
int lease_guard_check(const struct lease_guard *guard, enum side side, struct swap_tree place,
                      struct error *err);
void lease_guard_release(struct lease_guard *guard);
