/* A jail's memory that lives in files rather than in processes: scratch space, System V segments, memfds. */
#pragma once

#include "sandbox/limits/proc_snapshot.h"

struct memfd {
    uint64_t inode, bytes;
};

struct memfds {
    dev_t device;             /* of the kernel's own tmpfs, which also holds shared anonymous mappings */
    LIST(struct memfd) found; /* in order of inode */
    uint64_t bytes;
    bool incomplete; /* there may be more, which could not be measured */
};

/* In bytes, each. */
uint64_t shmem_in_scratch(int scratch);
uint64_t shmem_in_segments(int sysv_shm);
/* An upper bound for all such memory on the host. */
uint64_t shmem_on_host(void);

/* Finds the memfds that the processes of SNAPSHOT hold open. Gives up at DEADLINE_US. */
void shmem_find_memfds(struct memfds *out, struct arena *arena, int proc,
                       const struct proc_snapshot *snapshot, uint64_t deadline_us);
/* THREAD's share of the shared mappings outside those three; UINT64_MAX on failure or at the deadline. */
uint64_t shmem_only_mapped(int proc, pid_t thread, const struct memfds *memfds, uint64_t deadline_us);
