/*
 * Tells that a jail has slept since its last sample. Only a thread that runs can use time, write, fill a file
 * in memory or start another thread, and `schedstat` counts its time in nanoseconds. The kernel may also fill
 * a sleeper's memory out to huge pages, which `statm` shows.
 */
#include "sandbox/limits/idle_check.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/fd.h"

enum {
    AMPLE_FILES = 1024 /* under a lower limit, the supervisor may need each descriptor for something else */
};

/* A kernel that keeps no such count shows zeros, as does `statm` when the main thread has exited. */
static bool read_into(struct buffer *said, int file)
{
    char line[160];
    ssize_t length = pread(file, line, sizeof line, 0);
    if (length <= 0 || line[0] == '0')
        return false;
    buffer_add(said, line, (size_t)length);
    return true;
}

static bool hold(struct idle_check *idle_check, DIR *directory, pid_t task, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "%d/%s", task, name);
    AUTO_FD int file = openat(dirfd(directory), path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || idle_check->count == IDLE_CHECK_FILE_LIMIT || !read_into(&idle_check->said, file))
        return false;
    idle_check->files[idle_check->count++] = fd_take(&file);
    return true;
}

static bool hold_process(struct idle_check *idle_check, DIR *pids, pid_t pid)
{
    AUTO_DIR DIR *threads = proc_snapshot_open(dirfd(pids), pid, "task");
    bool held = threads && hold(idle_check, pids, pid, "statm");
    for (pid_t thread; held && (thread = proc_snapshot_next(threads)) >= 0;)
        held = hold(idle_check, threads, thread, "schedstat");
    return held;
}

void idle_check_begin(struct idle_check *idle_check, int proc)
{
    idle_check_end(idle_check);
    struct rlimit files;
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    bool held = pids && getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur >= AMPLE_FILES;
    for (pid_t pid; held && (pid = proc_snapshot_next(pids)) >= 0;)
        held = pid == PROC_SNAPSHOT_INIT_PID || hold_process(idle_check, pids, pid);
    if (!held)
        idle_check_end(idle_check);
}

bool idle_check_holds(const struct idle_check *idle_check, const struct proc_snapshot *snapshot)
{
    /* A task that was born while the files were being opened may have none. */
    bool held = idle_check->count && idle_check->count == snapshot->tasks + snapshot->processes.count;
    AUTO_BUFFER struct buffer said = {0};
    for (size_t i = 0; held && i < idle_check->count; i++)
        held = read_into(&said, idle_check->files[i]);
    return held && strcmp(buffer_text(&said), buffer_text(&idle_check->said)) == 0;
}

void idle_check_end(struct idle_check *idle_check)
{
    while (idle_check->count)
        close(idle_check->files[--idle_check->count]);
    buffer_free(&idle_check->said);
}
