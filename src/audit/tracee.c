/* Reads from a thread of the jail that is stopped in a system call. */
#include "audit/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"

enum {
    PROC_PATH_SIZE = 64,
    SMALLEST_PAGE = 4096,
    USUAL_PATH = 256
};

bool tracee_read(pid_t tid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is not ours */
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool tracee_read_path(pid_t tid, uint64_t address, char out[PATH_MAX])
{
    /* No piece crosses into the next page, which may not be mapped. */
    for (size_t done = 0, size; done < PATH_MAX; done += size) {
        size_t wanted = done ? PATH_MAX - done : USUAL_PATH;
        size = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        size = size < wanted ? size : wanted;
        if (!tracee_read(tid, address + done, out + done, size))
            return false;
        if (memchr(out + done, '\0', size))
            return true;
    }
    return false;
}

static bool read_link(const char *link, char out[PATH_MAX])
{
    ssize_t length = readlink(link, out, PATH_MAX - 1);
    out[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

/* The id on the status LINE, in the outermost or the innermost PID namespace that /proc knows. */
static pid_t status_id(pid_t tid, const char *line, bool innermost)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer status = {0};
    /* The kernel escapes a newline in the thread's name, so the tool cannot forge a line. */
    char *ids = fd < 0 || buffer_read(&status, fd, 1 << 20) < 0 ? NULL : strstr(buffer_text(&status), line);
    if (!ids)
        return 0;
    *strchrnul(ids + 1, '\n') = '\0';
    const char *id = innermost ? strrchr(ids, '\t') : strchr(ids, '\t');
    return id ? (pid_t)strtol(id, NULL, 10) : 0;
}

int tracee_fd(pid_t tid, int fd)
{
    AUTO_FD int process = pidfd_open(status_id(tid, "\nNStgid:", false), 0);
    return process < 0 ? -1 : pidfd_getfd(process, fd, 0);
}

bool tracee_fd_path(pid_t tid, int fd, char out[PATH_MAX])
{
    char link[PROC_PATH_SIZE];
    if (fd == AT_FDCWD)
        snprintf(link, sizeof link, "/proc/%d/cwd", tid);
    else
        snprintf(link, sizeof link, "/proc/%d/fd/%d", tid, fd);
    if (!read_link(link, out) && errno == EACCES) {
        /* The fd directory of a process that is not dumpable belongs to root. */
        AUTO_FD int copy = tracee_fd(tid, fd);
        snprintf(link, sizeof link, "/proc/self/fd/%d", copy);
        read_link(link, out);
    }
    return out[0] == '/';
}

pid_t tracee_jail_pid(pid_t tid)
{
    return status_id(tid, "\nNStgid:", true);
}

pid_t tracee_jail_tid(pid_t tid)
{
    return status_id(tid, "\nNSpid:", true);
}

int tracee_open_memory(pid_t tid)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    return open(path, O_WRONLY | O_CLOEXEC);
}

void tracee_program(pid_t tid, char out[PATH_MAX])
{
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    read_link(link, out);
}

/* The kernel hands out the lowest free number, so looking from the top ends at once unless it is close. */
bool tracee_files_full(pid_t tid, uint64_t limit)
{
    char link[PROC_PATH_SIZE];
    struct stat status;
    for (uint64_t fd = limit; fd-- > 0;) {
        snprintf(link, sizeof link, "/proc/%d/fd/%" PRIu64, tid, fd);
        if (lstat(link, &status) < 0)
            return false;
    }
    return true;
}
