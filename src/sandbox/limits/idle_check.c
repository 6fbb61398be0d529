/*
 * Detects that a jail has been idle since its last sample. Only a running thread can use CPU time, write,
 * fill a tmpfs or start a thread, and `schedstat` counts its run time in nanoseconds. The kernel may also
 * grow a sleeping process's memory into huge pages, which `statm` shows.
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
static bool read_into(struct buffer *contents, int file)
{
    char line[160];
    ssize_t length = pread(file, line, sizeof line, 0);
    if (length <= 0 || line[0] == '0')
        return false;
    buffer_add(contents, line, (size_t)length);
    return true;
}

static bool add_file(struct idle_check *idle_check, DIR *directory, pid_t task, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "%d/%s", task, name);
    AUTO_FD int file = openat(dirfd(directory), path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || idle_check->count == IDLE_CHECK_FILE_LIMIT || !read_into(&idle_check->contents, file))
        return false;
    idle_check->files[idle_check->count++] = fd_take(&file);
    return true;
}

static bool add_process(struct idle_check *idle_check, DIR *pids, pid_t pid)
{
    AUTO_DIR DIR *threads = proc_snapshot_open(dirfd(pids), pid, "task");
    bool ok = threads && add_file(idle_check, pids, pid, "statm");
    for (pid_t thread; ok && (thread = proc_snapshot_next(threads)) >= 0;)
        ok = add_file(idle_check, threads, thread, "schedstat");
    return ok;
}

void idle_check_begin(struct idle_check *idle_check, int proc)
{
    idle_check_end(idle_check);
    struct rlimit files;
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    bool ok = pids && getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur >= AMPLE_FILES;
    for (pid_t pid; ok && (pid = proc_snapshot_next(pids)) >= 0;)
        ok = pid == PROC_SNAPSHOT_INIT_PID || add_process(idle_check, pids, pid);
    if (!ok)
        idle_check_end(idle_check);
}

bool idle_check_is_idle(const struct idle_check *idle_check, const struct proc_snapshot *snapshot)
{
    /* A task that started while the files were being opened may have no file here. */
    bool ok = idle_check->count && idle_check->count == snapshot->tasks + snapshot->processes.count;
    AUTO_BUFFER struct buffer contents = {0};
    for (size_t i = 0; ok && i < idle_check->count; i++)
        ok = read_into(&contents, idle_check->files[i]);
    return ok && strcmp(buffer_text(&contents), buffer_text(&idle_check->contents)) == 0;
}

void idle_check_end(struct idle_check *idle_check)
{
    while (idle_check->count)
        close(idle_check->files[--idle_check->count]);
    buffer_free(&idle_check->contents);
}
