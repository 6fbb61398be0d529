/*
 * One call's cgroup.
 *
 * A supervisor that is killed cannot remove its cgroup. So each holds a lock on its own, which the kernel
 * drops when it dies, and each new call removes the empty ones that nobody holds.
 */
#include "sandbox/limits/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/limits/counters.h"

#define PREFIX "tooljail-call-"

enum {
    CREATE_ATTEMPTS = 16,
    KERNEL_PIDS_MAX = 4 * 1024 * 1024,
    KERNEL_QUOTA_MIN_US = 1000,
    SHARED_MARGIN_BYTES = 16 << 20, /* and a part of the limit */
    SHARED_MARGIN_DIVISOR = 16,
    SHARED_LEAST_BYTES = 4 << 20, /* with less, init itself could be stalled while it builds the jail */
    PERIOD_US = 100 * 1000,
    MILLICPUS_MAX = 1000 * 1000 * 1000, /* more than any machine has, and less than the kernel accepts */
};

static int open_locked(int subtree, const char *name)
{
    AUTO_FD int dir = openat(subtree, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir < 0 || flock(dir, LOCK_EX | LOCK_NB) < 0 ? -1 : fd_take(&dir);
}

bool cgroup_remove_abandoned(int subtree)
{
    bool is_done = true;
    AUTO_DIR DIR *children = fd_open_directory(subtree, ".");
    for (const struct dirent *child; children && (child = readdir(children));) {
        if (strncmp(child->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        AUTO_FD int dir = open_locked(subtree, child->d_name);
        if (dir >= 0 && unlinkat(subtree, child->d_name, AT_REMOVEDIR) < 0 && errno == EBUSY)
            is_done = false;
    }
    return is_done;
}

/* Until it is locked, a new cgroup looks abandoned, and a concurrent call may remove it. */
static int create_locked(struct cgroup *cgroup, struct error *err)
{
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        snprintf(cgroup->name, sizeof cgroup->name, PREFIX "%d-%" PRIu64, getpid(), clock_now_us());
        /* Closed to other users, who could otherwise hold the lock. */
        if (mkdirat(cgroup->subtree, cgroup->name, 0700) < 0)
            break;
        cgroup->dir = open_locked(cgroup->subtree, cgroup->name);
        if (cgroup->dir >= 0 && faccessat(cgroup->dir, "cgroup.procs", F_OK, 0) == 0)
            return 0;
        fd_close(&cgroup->dir);
    }
    return error_set(err, errno, "make the cgroup %s", cgroup->name);
}

PRINTF(4) static int set(int dir, const char *file, struct error *err, const char *format, ...)
{
    char value[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    return fd_write_file(dir, file, value) < 0 ? error_set(err, errno, "set %s to %s", file, value) : 0;
}

static int limit_memory(int dir, uint64_t bytes, struct error *err)
{
    if (bytes == UNLIMITED)
        return 0;
    if (set(dir, "memory.max", err, "%" PRIu64, bytes) < 0 || set(dir, "memory.oom.group", err, "1") < 0)
        return -1;
    if (set(dir, "memory.swap.max", err, "0") == 0)
        return 0;
    /* A kernel that does not account for swap lacks the file, which is harmless only if there is no swap. */
    struct sysinfo host;
    return err->code == ENOENT && sysinfo(&host) == 0 && host.totalswap == 0 ? 0 : -1;
}

/*
 * At `memory.max` the kernel would choose a process to kill, of any call. At `memory.high` it reclaims, and
 * then stalls whoever allocates, which leaves the supervisor the time to choose a call. The hard limit is a
 * little above that, and kills the whole session.
 */
static int limit_shared_memory(int dir, uint64_t bytes, struct error *err)
{
    if (bytes > INT64_MAX)
        return 0;
    if (bytes < SHARED_LEAST_BYTES)
        return error_set(err, 0, "limits.memory is %" PRIu64 " bytes, too little for a session's cgroup",
                         bytes);
    if (set(dir, "memory.high", err, "%" PRIu64, bytes) < 0)
        return -1;
    return limit_memory(dir, bytes + bytes / SHARED_MARGIN_DIVISOR + SHARED_MARGIN_BYTES, err);
}

static int limit_processes(int dir, uint64_t count, bool is_shared, struct error *err)
{
    if (count > KERNEL_PIDS_MAX - cgroup_init_tasks(is_shared))
        return 0;
    return set(dir, "pids.max", err, "%" PRIu64, count + cgroup_init_tasks(is_shared));
}

static int limit_cpus(int dir, uint64_t millicpus, struct error *err)
{
    if (millicpus > MILLICPUS_MAX)
        return 0;
    uint64_t period = millicpus * PERIOD_US / 1000 < KERNEL_QUOTA_MIN_US ? 10 * PERIOD_US : PERIOD_US;
    return set(dir, "cpu.max", err, "%" PRIu64 " %" PRIu64, millicpus * period / 1000, period);
}

static int open_events(int *out, int dir, const char *file, struct error *err)
{
    *out = openat(dir, file, O_RDONLY | O_CLOEXEC);
    return *out < 0 ? error_set(err, errno, "open %s", file) : 0;
}

int cgroup_create(struct cgroup *out, int subtree, const struct limits *limits, bool is_shared,
                  struct error *err)
{
    *out = CGROUP_NONE;
    out->subtree = subtree;
    cgroup_remove_abandoned(subtree);
    if (create_locked(out, err) < 0 ||
        (is_shared ? limit_shared_memory : limit_memory)(out->dir, limits->memory, err) < 0 ||
        limit_processes(out->dir, limits->processes, is_shared, err) < 0 ||
        limit_cpus(out->dir, limits->millicpus, err) < 0 ||
        open_events(&out->memory_events, out->dir, "memory.events", err) < 0 ||
        open_events(&out->pids_events, out->dir, "pids.events", err) < 0) {
        cgroup_destroy(out);
        return -1;
    }
    return 0;
}

int cgroup_try_entry(const struct cgroup *cgroup, struct error *err)
{
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP, .cgroup = (unsigned)cgroup->dir};
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child < 0)
        return error_set(err, errno, "start a process there");
    if (child == 0)
        _exit(0);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    return 0;
}

void cgroup_destroy(struct cgroup *cgroup)
{
    if (cgroup->dir >= 0)
        unlinkat(cgroup->subtree, cgroup->name, AT_REMOVEDIR);
    fd_close(&cgroup->pids_events);
    fd_close(&cgroup->memory_events);
    fd_close(&cgroup->dir);
    fd_close(&cgroup->subtree);
}

/* A read fails if the controller was disabled, and the limit with it. Fail closed: count it as an event. */
static uint64_t count_events(int events, const char *key)
{
    char text[512] = "";
    return pread(events, text, sizeof text - 1, 0) < 0 ? UINT64_MAX : counters_get(text, key);
}

/* Not `oom_kill`, which also counts the victims of an outer limit or of a host that is out of memory. */
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
    return count_events(cgroup->memory_events, "oom ") > 0;
}

bool cgroup_holds_more_than(const struct cgroup *cgroup, uint64_t bytes)
{
    char number[32];
    fd_read_file(cgroup->dir, "memory.current", number, sizeof number);
    uint64_t current = counters_column(number, 0);
    AUTO_BUFFER struct buffer stat = {0};
    if (current <= bytes)
        return false;
    counters_read(&stat, cgroup->dir, "memory.stat");
    const char *text = buffer_text(&stat);
    uint64_t cached = excess(counters_get(text, "file "),
                             counters_get(text, "shmem ") + counters_get(text, "unevictable "));
    return excess(current, cached + counters_get(text, "slab_reclaimable ")) > bytes;
}

uint64_t cgroup_refused_forks(const struct cgroup *cgroup)
{
    return count_events(cgroup->pids_events, "max ");
}

uint64_t cgroup_cpu_us(const struct cgroup *cgroup)
{
    char text[512];
    fd_read_file(cgroup->dir, "cpu.stat", text, sizeof text);
    return counters_get(text, "usage_usec ");
}

uint64_t cgroup_peak_memory(const struct cgroup *cgroup)
{
    char text[32];
    fd_read_file(cgroup->dir, "memory.peak", text, sizeof text);
    return counters_column(text, 0);
}
