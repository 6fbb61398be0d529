/*
 * How much memory a jail holds. Each step costs more than the one before, and is taken only if the bound
 * from that one is over the limit: the kernel's counters, the descriptor tables, then the page tables.
 */
#include "sandbox/limits/footprint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/shmem.h"

enum {
    /* A jail can make counting slow, which blocks the supervisor. Then the rest counts at its bound. */
    TIMEOUT_US = 5 * 1000 * 1000
};

struct measurement {
    int proc;
    const struct proc_snapshot *snapshot;
    struct memfds memfds;
    uint64_t deadline_us;
};

static uint64_t upper_bound(const struct process *process)
{
    return process->anonymous + process->shared_memory + process->page_tables;
}

/* What PROCESS holds, with each shared page divided among those that map it. */
static uint64_t share_of(const struct measurement *count, const struct process *process)
{
    AUTO_BUFFER struct buffer rollup = {0};
    if (clock_now_us() > count->deadline_us)
        return upper_bound(process);
    if (counters_read(&rollup, count->proc, "%d/smaps_rollup", process->thread) < 0)
        return errno == ENOENT || errno == ESRCH ? 0 : upper_bound(process);
    const char *text = buffer_text(&rollup);
    uint64_t anonymous = (counters_get(text, "Pss_Anon:") + counters_get(text, "SwapPss:")) * 1024;
    uint64_t shared = counters_get(text, "Pss_Shmem:") * 1024;
    if (shared)
        shared = smaller(shared,
                         shmem_only_mapped(count->proc, process->thread, &count->memfds, count->deadline_us));
    return anonymous + shared + process->page_tables;
}

static ino_t pid_namespace(int proc, pid_t pid)
{
    char path[32];
    struct stat info;
    snprintf(path, sizeof path, "%d/ns/pid", pid);
    return fstatat(proc, path, &info, 0) < 0 ? 0 : info.st_ino;
}

/* Sets OUT[i] to the PID, in our namespace, of the snapshot's process i, where it can be found. */
static void find_host_pids(pid_t *out, const struct measurement *count)
{
    const struct proc_snapshot *snapshot = count->snapshot;
    ino_t jail = 0;
    for (size_t i = 0; i < snapshot->processes.count && !jail; i++)
        jail = pid_namespace(count->proc, snapshot->processes.items[i].pid);

    AUTO_DIR DIR *host = jail ? fd_open_directory(AT_FDCWD, "/proc") : NULL;
    AUTO_BUFFER struct buffer status = {0};
    for (pid_t pid; host && (pid = proc_snapshot_next(host)) >= 0;) {
        if (pid_namespace(dirfd(host), pid) != jail ||
            counters_read(&status, dirfd(host), "%d/status", pid) < 0)
            continue;
        const char *numbers = counters_find(buffer_text(&status), "NSpid:");
        const char *innermost = numbers ? memrchr(numbers, '\t', strcspn(numbers, "\n")) : NULL;
        const struct process *process =
            innermost ? proc_snapshot_find(snapshot, (pid_t)strtol(innermost, NULL, 10)) : NULL;
        if (process)
            out[process - snapshot->processes.items] = pid;
    }
}

/* From vfork or posix_spawn until its exec, a child shows all of its parent's memory as its own. */
static bool shares_parent_vm(const struct proc_snapshot *snapshot, const pid_t *host_pids, size_t index)
{
    const struct process *child = &snapshot->processes.items[index];
    const struct process *parent = proc_snapshot_find(snapshot, child->parent);
    /* A main thread that has exited has no address space, and two of those would compare as equal. */
    return child->never_execed && child->thread == child->pid && parent &&
           syscall(SYS_kcmp, host_pids[index], host_pids[parent - snapshot->processes.items], KCMP_VM, 0,
                   0) == 0;
}

/*
 * The shares are read one after another. When a process exits or execs meanwhile, its share moves to those
 * that are read later, and counts twice. So a sum above ROOM is confirmed by a second round, in which each
 * process counts with the smaller of its two shares.
 */
static uint64_t sum_of_shares(const struct measurement *count, struct arena *arena, uint64_t room)
{
    const struct proc_snapshot *snapshot = count->snapshot;
    uint64_t *shares = arena_alloc(arena, snapshot->processes.count * sizeof *shares), sum = 0;
    for (size_t i = 0; i < snapshot->processes.count; i++)
        sum += shares[i] = share_of(count, &snapshot->processes.items[i]);
    if (sum <= room)
        return sum;

    pid_t *host_pids = arena_alloc(arena, snapshot->processes.count * sizeof *host_pids);
    find_host_pids(host_pids, count);
    sum = 0;
    for (size_t i = 0; i < snapshot->processes.count; i++)
        if (!shares_parent_vm(snapshot, host_pids, i))
            sum += smaller(shares[i], share_of(count, &snapshot->processes.items[i]));
    return sum;
}

struct footprint footprint_measure(const struct limiter_jail *jail, const struct proc_snapshot *snapshot,
                                   uint64_t limit, uint64_t host_at_start)
{
    uint64_t in_processes = 0, largest = 0;
    for (size_t i = 0; i < snapshot->processes.count; i++) {
        in_processes += upper_bound(&snapshot->processes.items[i]);
        largest = larger(largest, snapshot->processes.items[i].anonymous);
    }
    uint64_t in_files = shmem_in_scratch(jail->scratch) + shmem_in_segments(jail->sysv_shm);
    uint64_t on_host = larger(shmem_on_host(), in_files);
    if (in_processes + on_host <= limit)
        return (struct footprint){in_processes + in_files, in_processes + on_host};
    if (largest + in_files > limit)
        return (struct footprint){largest + in_files, in_processes + on_host};

    AUTO_ARENA struct arena arena = {0};
    struct measurement count = {
        .proc = jail->proc, .snapshot = snapshot, .deadline_us = clock_now_us() + TIMEOUT_US};
    shmem_find_memfds(&count.memfds, &arena, jail->proc, snapshot, count.deadline_us);
    in_files += count.memfds.bytes;
    /* If the jail keeps a memfd from being measured, charge it all that the host's shmem has grown by. */
    if (count.memfds.incomplete)
        in_files = larger(in_files, excess(on_host, host_at_start));
    if (in_processes + in_files > limit)
        in_processes = larger(largest, sum_of_shares(&count, &arena, excess(limit, in_files)));
    return (struct footprint){in_processes + in_files, in_processes + in_files};
}

uint64_t footprint_of_processes(int proc, const struct proc_snapshot *snapshot)
{
    AUTO_ARENA struct arena arena = {0};
    struct measurement count = {
        .proc = proc, .snapshot = snapshot, .deadline_us = clock_now_us() + TIMEOUT_US};
    shmem_find_memfds(&count.memfds, &arena, proc, snapshot, count.deadline_us);
    return count.memfds.bytes + sum_of_shares(&count, &arena, UINT64_MAX);
}
