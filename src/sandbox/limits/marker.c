/* Reads the markers of a session's processes, and signals them. */
#include "sandbox/limits/marker.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "lib/base/fd.h"

/* The descriptor stays with that one process, and serves as its pidfd. */
static int open_process(int proc, pid_t pid)
{
    char name[16];
    snprintf(name, sizeof name, "%d", pid);
    return openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static ino_t read_at(int process)
{
    struct stat info;
    if (fstatat(process, "ns/uts", &info, 0) == 0)
        return info.st_ino;
    /* A main thread that has exited has no namespaces, and the other threads may live on. */
    AUTO_DIR DIR *threads = fd_open_directory(process, "task");
    for (pid_t thread; (thread = proc_snapshot_next(threads)) >= 0;) {
        char path[32];
        snprintf(path, sizeof path, "%d/ns/uts", thread);
        if (fstatat(dirfd(threads), path, &info, 0) == 0)
            return info.st_ino;
    }
    return 0;
}

ino_t marker_read(int proc, pid_t pid)
{
    AUTO_FD int process = open_process(proc, pid);
    return process < 0 ? 0 : read_at(process);
}

/* The listing goes on to the PIDs that are given out meanwhile, so it follows a process that forks. */
size_t marker_signal_all(int proc, ino_t marker, int number)
{
    size_t count = 0;
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    for (pid_t pid; marker && (pid = proc_snapshot_next(pids)) >= 0;) {
        AUTO_FD int process = pid == PROC_SNAPSHOT_INIT_PID ? -1 : open_process(proc, pid);
        if (process >= 0 && read_at(process) == marker)
            count += pidfd_send_signal(process, number, NULL, 0) == 0;
    }
    return count;
}

void marker_signal_process(int proc, const struct process *process, int number)
{
    AUTO_FD int directory = open_process(proc, process->pid);
    if (directory >= 0 && proc_snapshot_is_same(directory, process))
        pidfd_send_signal(directory, number, NULL, 0);
}
