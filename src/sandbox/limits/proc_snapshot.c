/* The processes of a jail. Except `io`, the files read here are readable for a non-dumpable process. */
#include "sandbox/limits/proc_snapshot.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/limits/counters.h"

/* Columns of /proc/PID/stat, counted from the one after the name. */
enum {
    STAT_PARENT = 1,
    STAT_SESSION = 3,
    STAT_FLAGS = 6,
    STAT_FAULTS = 7,
    STAT_CHILD_FAULTS = 8,
    STAT_USER = 11,
    STAT_SYSTEM = 12,
    STAT_CHILD_USER = 13,
    STAT_CHILD_SYSTEM = 14,
    STAT_THREADS = 17,
    STAT_START_TIME = 19,
};

enum {
    TOOL_PID = 2,
    PF_EXITING = 0x4,
    PF_FORKNOEXEC = 0x40,
};

int proc_snapshot_check_numbering(struct error *err)
{
    AUTO_BUFFER struct buffer status = {0};
    if (counters_read(&status, AT_FDCWD, "/proc/self/status") < 0) {
        error_format(err, errno, "read /proc/self/status");
    } else {
        /* One number for each namespace, from that of /proc down to ours. */
        const char *numbers = counters_find(buffer_text(&status), "NSpid:\t");
        if (!numbers || numbers[strcspn(numbers, "\t\n")] != '\t')
            return 0;
        error_format(err, 0, "/proc belongs to another PID namespace");
    }
    return error_advise(err, "tooljail needs a /proc of its own PID namespace, as from unshare --mount-proc");
}

DIR *proc_snapshot_open(int proc, pid_t task, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "%d/%s", task, name);
    return fd_open_directory(proc, path);
}

int proc_snapshot_next(DIR *directory)
{
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (isdigit((unsigned char)entry->d_name[0]))
            return (int)strtol(entry->d_name, NULL, 10);
    return -1;
}

uint64_t proc_snapshot_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    uint64_t per_second = (uint64_t)sysconf(_SC_CLK_TCK);
    return (uint64_t)now.tv_sec * per_second + (uint64_t)now.tv_nsec * per_second / 1000000000;
}

static uint64_t stat_cpu_us(const char *columns, unsigned user, unsigned system)
{
    uint64_t ticks = counters_column(columns, user) + counters_column(columns, system);
    return ticks * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* What follows the name in TEXT, a `stat` file; or NULL. The name may hold parentheses itself. */
static const char *stat_columns(const struct buffer *text)
{
    const char *end = strrchr(buffer_text(text), ')');
    return end && end[1] ? end + 2 : NULL;
}

static bool has_live_thread(int proc, pid_t pid)
{
    AUTO_DIR DIR *threads = proc_snapshot_open(proc, pid, "task");
    AUTO_BUFFER struct buffer text = {0};
    for (pid_t thread; (thread = proc_snapshot_next(threads)) >= 0;)
        if (counters_read(&text, dirfd(threads), "%d/stat", thread) == 0 && stat_columns(&text) &&
            !(counters_column(stat_columns(&text), STAT_FLAGS) & PF_EXITING))
            return true;
    return false;
}

bool proc_snapshot_is_same(int directory, const struct process *process)
{
    AUTO_BUFFER struct buffer text = {0};
    return counters_read(&text, directory, "stat") == 0 && stat_columns(&text) &&
           counters_column(stat_columns(&text), STAT_START_TIME) == process->start_time;
}

/* Fills in PROCESS, and adds to SNAPSHOT's totals. Of init, only its reaped children's usage counts. */
static int read_stat(struct proc_snapshot *snapshot, int proc, struct process *process)
{
    AUTO_BUFFER struct buffer text = {0};
    if (counters_read(&text, proc, "%d/stat", process->pid) < 0)
        return -1;
    const char *columns = stat_columns(&text);
    if (!columns) {
        errno = ESRCH;
        return -1;
    }
    process->children_cpu_us = stat_cpu_us(columns, STAT_CHILD_USER, STAT_CHILD_SYSTEM);
    snapshot->cpu_us += process->children_cpu_us;
    snapshot->faults += counters_column(columns, STAT_CHILD_FAULTS);
    if (process->pid == PROC_SNAPSHOT_INIT_PID)
        return 0;
    process->parent = (pid_t)counters_column(columns, STAT_PARENT);
    process->session = (pid_t)counters_column(columns, STAT_SESSION);
    process->state = columns[0];
    process->start_time = counters_column(columns, STAT_START_TIME);
    process->never_execed = counters_column(columns, STAT_FLAGS) & PF_FORKNOEXEC;
    process->threads = counters_column(columns, STAT_THREADS);
    process->is_exiting = counters_column(columns, STAT_FLAGS) & PF_EXITING &&
                          (process->threads < 2 || !has_live_thread(proc, process->pid));
    process->faults = counters_column(columns, STAT_FAULTS) + counters_column(columns, STAT_CHILD_FAULTS);
    process->own_cpu_us = stat_cpu_us(columns, STAT_USER, STAT_SYSTEM);
    snapshot->cpu_us += process->own_cpu_us;
    snapshot->faults += counters_column(columns, STAT_FAULTS);
    snapshot->tasks += process->threads;
    return 0;
}

/* Whether THREAD still has the process's address space. */
static bool read_status(int proc, struct process *process, pid_t thread)
{
    AUTO_BUFFER struct buffer status = {0};
    if (counters_read(&status, proc, "%d/status", thread) < 0)
        return false;
    const char *text = buffer_text(&status);
    if (!counters_find(text, "RssAnon:"))
        return false;
    process->thread = thread;
    process->descriptor_slots = counters_get(text, "FDSize:");
    process->anonymous = (counters_get(text, "RssAnon:") + counters_get(text, "VmSwap:")) * 1024;
    process->shared_memory = counters_get(text, "RssShmem:") * 1024;
    process->mapped_files = counters_get(text, "RssFile:") * 1024;
    process->page_tables = counters_get(text, "VmPTE:") * 1024;
    return true;
}

static void read_memory(int proc, struct process *process)
{
    if (read_status(proc, process, process->pid) || process->threads < 2)
        return;
    AUTO_DIR DIR *threads = proc_snapshot_open(proc, process->pid, "task");
    for (pid_t thread; (thread = proc_snapshot_next(threads)) >= 0;)
        if (read_status(proc, process, thread))
            return;
}

static void read_writes(int proc, struct process *process)
{
    AUTO_BUFFER struct buffer text = {0};
    if (counters_read(&text, proc, "%d/io", process->thread) == 0)
        process->written = counters_get(buffer_text(&text), "write_bytes:");
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

const struct process *proc_snapshot_find(const struct proc_snapshot *snapshot, pid_t pid)
{
    const struct process key = {.pid = pid};
    size_t count = snapshot->processes.count;
    return count ? bsearch(&key, snapshot->processes.items, count, sizeof key, compare_pids) : NULL;
}

static const struct process *find_same(const struct proc_snapshot *snapshot, const struct process *process)
{
    const struct process *found = proc_snapshot_find(snapshot, process->pid);
    return found && found->start_time == process->start_time ? found : NULL;
}

/*
 * A process's counters pass to the parent that reaps it, with two gaps. The CPU time of a child whose parent
 * ignores SIGCHLD is lost, so the time observed in each process is summed as well. And init's `io` is
 * unreadable, so what its children were last seen to have written is kept here.
 */
static void carry_over(struct proc_snapshot *now, const struct proc_snapshot *before)
{
    now->observed_cpu_us = before->observed_cpu_us;
    now->written_by_orphans = before->written_by_orphans;
    for (size_t i = 0; i < before->processes.count; i++) {
        const struct process *old = &before->processes.items[i];
        if (old->parent == PROC_SNAPSHOT_INIT_PID && !find_same(now, old))
            now->written_by_orphans += old->written;
    }
    now->written = now->written_by_orphans;
    for (size_t i = 0; i < now->processes.count; i++) {
        struct process *process = &now->processes.items[i];
        const struct process *old = find_same(before, process);
        now->observed_cpu_us += excess(process->own_cpu_us, old ? old->own_cpu_us : 0);
        process->written = larger(process->written, old ? old->written : 0);
        now->written += process->written;
    }
    now->cpu_us = larger(larger(now->cpu_us, now->observed_cpu_us), before->cpu_us);
    now->faults = larger(now->faults, before->faults);
    now->written = larger(now->written, before->written);
}

int proc_snapshot_take(struct proc_snapshot *snapshot, int proc, bool with_writes)
{
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    if (!pids)
        return -1;
    struct proc_snapshot now = {0};
    for (pid_t pid; (pid = proc_snapshot_next(pids)) >= 0;) {
        struct process process = {.pid = pid, .thread = pid};
        if (read_stat(&now, proc, &process) < 0) {
            if (errno == ENOENT || errno == ESRCH)
                continue;
            proc_snapshot_free(&now);
            return -1;
        }
        if (pid == PROC_SNAPSHOT_INIT_PID)
            continue;
        /* Until its exec, the tool's process has the memory of its parent, which is not the tool's. */
        if (pid != TOOL_PID || !process.never_execed)
            read_memory(proc, &process);
        if (with_writes)
            read_writes(proc, &process);
        LIST_ADD(&now.arena, &now.processes, process);
    }
    carry_over(&now, snapshot);
    proc_snapshot_free(snapshot);
    *snapshot = now;
    return 0;
}

void proc_snapshot_clear(struct proc_snapshot *snapshot)
{
    struct proc_snapshot now = {0};
    carry_over(&now, snapshot);
    proc_snapshot_free(snapshot);
    *snapshot = now;
}

uint64_t proc_snapshot_written(const struct proc_snapshot *snapshot)
{
    uint64_t written = snapshot->written_by_orphans;
    for (size_t i = 0; i < snapshot->processes.count; i++)
        if (snapshot->processes.items[i].parent == PROC_SNAPSHOT_INIT_PID)
            written += snapshot->processes.items[i].written;
    return written;
}

void proc_snapshot_free(struct proc_snapshot *snapshot)
{
    arena_free(&snapshot->arena);
    *snapshot = (struct proc_snapshot){0};
}

bool proc_snapshot_holds_files(int proc, const struct process *process, uint64_t count)
{
    if (process->descriptor_slots < count)
        return false;
    AUTO_DIR DIR *descriptors = proc_snapshot_open(proc, process->thread, "fdinfo");
    while (count && proc_snapshot_next(descriptors) >= 0)
        count--;
    return count == 0;
}
