/* How much memory a jail holds, where there is no cgroup to say. Pages that a disk backs are left out. */
#pragma once

#include "sandbox/limits/limiter.h"
#include "sandbox/limits/proc_snapshot.h"

struct footprint {
    uint64_t bytes; /* exact enough to compare with the limit; further from it, shared pages count in full */
    uint64_t at_most; /* with the memfds that were not worth looking for */
};

/* HOST_AT_START is shmem_on_host() from before the tool ran. */
struct footprint footprint_measure(const struct limiter_jail *jail, const struct proc_snapshot *snapshot,
                                   uint64_t limit, uint64_t host_at_start);
