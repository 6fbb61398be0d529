/*
 * Tells that a jail has slept since its last sample. Only a thread that runs can use time, write, fill a file
 * in memory or start another thread, and `schedstat` counts its time in nanoseconds. The kernel may also fill
 * a sleeper's memory out to huge pages, which `statm` shows.
 */
#include "limits/stillness.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"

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

static bool hold(struct stillness *stillness, DIR *directory, pid_t task, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "%d/%s", task, name);
    AUTO_FD int file = openat(dirfd(directory), path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || stillness->count == STILLNESS_FILE_LIMIT || !read_into(&stillness->said, file))
        return false;
    stillness->files[stillness->count++] = fd_take(&file);
    return true;
}

static bool hold_process(struct stillness *stillness, DIR *pids, pid_t pid)
{
    AUTO_DIR DIR *threads = census_open(dirfd(pids), pid, "task");
    bool held = threads && hold(stillness, pids, pid, "statm");
    for (pid_t thread; held && (thread = census_next(threads)) >= 0;)
        held = hold(stillness, threads, thread, "schedstat");
    return held;
}

void stillness_begin(struct stillness *stillness, int proc)
{
    stillness_end(stillness);
    struct rlimit files;
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    bool held = pids && getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur >= AMPLE_FILES;
    for (pid_t pid; held && (pid = census_next(pids)) >= 0;)
        held = pid == CENSUS_INIT_PID || hold_process(stillness, pids, pid);
    if (!held)
        stillness_end(stillness);
}

bool stillness_holds(const struct stillness *stillness, const struct census *census)
{
    /* A task that was born while the files were being opened may have none. */
    bool held = stillness->count && stillness->count == census->tasks + census->processes.count;
    AUTO_BUFFER struct buffer said = {0};
    for (size_t i = 0; held && i < stillness->count; i++)
        held = read_into(&said, stillness->files[i]);
    return held && strcmp(buffer_text(&said), buffer_text(&stillness->said)) == 0;
}

void stillness_end(struct stillness *stillness)
{
    while (stillness->count)
        close(stillness->files[--stillness->count]);
    buffer_free(&stillness->said);
}
