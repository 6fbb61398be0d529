/* A jail's memory use, measured without a cgroup. Pages that a disk backs are left out. */
#pragma once

#include "sandbox/limits/limiter.h"
#include "sandbox/limits/proc_snapshot.h"

struct footprint {
    uint64_t bytes;   /* exact near the limit; far below it, shared pages count once for each process */
    uint64_t at_most; /* an upper bound, which includes the memfds that were not searched for */
};

/* HOST_AT_START is shmem_on_host() from before the tool ran. */
struct footprint footprint_measure(const struct limiter_jail *jail, const struct proc_snapshot *snapshot,
                                   uint64_t limit, uint64_t host_at_start);
/* What the processes of SNAPSHOT hold, with their memfds, and with shared pages divided among them. */
uint64_t footprint_of_processes(int proc, const struct proc_snapshot *snapshot);
