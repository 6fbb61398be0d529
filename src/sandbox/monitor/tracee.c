/* Reads from a thread of the jail that is stopped in a system call. */
#include "sandbox/monitor/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"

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

/* The text of the thread's file NAME in /proc, or "". */
static const char *read_proc(struct buffer *out, pid_t tid, const char *name)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || buffer_read(out, fd, 1 << 20) < 0 ? "" : buffer_text(out);
}

/* What follows LABEL, or "". The kernel escapes a newline in the thread's name, so no line can be forged. */
static const char *status_field(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? line + strlen(label) : "";
}

/* Takes the next of the ids that *FIELD lists, from the outermost PID namespace inwards. 0 at the end. */
static pid_t next_id(const char **field)
{
    if (**field != '\t')
        return 0;
    char *end;
    pid_t id = (pid_t)strtol(*field, &end, 10);
    *field = end;
    return id;
}

/* The id on the status LINE, in the outermost or the innermost PID namespace that /proc knows. */
static pid_t status_id(pid_t tid, const char *line, bool innermost)
{
    AUTO_BUFFER struct buffer status = {0};
    const char *field = status_field(read_proc(&status, tid, "status"), line);
    pid_t id = next_id(&field);
    for (pid_t inner; innermost && (inner = next_id(&field));)
        id = inner;
    return id;
}

bool tracee_has_id(pid_t tid, pid_t id)
{
    AUTO_BUFFER struct buffer status = {0};
    const char *field = status_field(read_proc(&status, tid, "status"), "\nNSpid:");
    next_id(&field); /* the supervisor's */
    for (pid_t inner; (inner = next_id(&field));)
        if (inner == id)
            return true;
    return false;
}

char tracee_state(pid_t tid)
{
    AUTO_BUFFER struct buffer status = {0};
    return *status_field(read_proc(&status, tid, "status"), "\nState:\t");
}

unsigned long tracee_octal_field(pid_t tid, const char *file, const char *label)
{
    AUTO_BUFFER struct buffer text = {0};
    return strtoul(status_field(read_proc(&text, tid, file), label), NULL, 8);
}

bool tracee_wait_name(pid_t tid, char out[TRACEE_WAIT_SIZE])
{
    AUTO_BUFFER struct buffer name = {0};
    snprintf(out, TRACEE_WAIT_SIZE, "%s", read_proc(&name, tid, "wchan"));
    return out[0] && out[0] != '0';
}

static bool lists_signal(const char *status, const char *label, int number)
{
    return strtoull(status_field(status, label), NULL, 16) >> (number - 1) & 1;
}

enum disposition tracee_disposition(pid_t tid, int number)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *status = read_proc(&text, tid, "status");
    if (lists_signal(status, "\nSigCgt:", number))
        return SIGNAL_CAUGHT;
    if (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH ||
        lists_signal(status, "\nSigIgn:", number))
        return SIGNAL_IGNORED;
    return SIGNAL_STOPS_OR_KILLS;
}

int tracee_fd(pid_t tid, int fd)
{
    AUTO_FD int process = pidfd_open(status_id(tid, "\nNStgid:", false), 0);
    return pidfd_getfd(process, fd, 0);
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

void tracee_program(pid_t tid, char out[PATH_MAX])
{
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    read_link(link, out);
}

/* The kernel allocates the lowest free number, so a search from the top nearly always ends at once. */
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

static bool stat_proc(pid_t tid, const char *name, struct stat *out)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return stat(path, out) == 0;
}

bool tracee_has_program_of(pid_t tid, pid_t other)
{
    struct stat one, two;
    return stat_proc(tid, "exe", &one) && stat_proc(other, "exe", &two) && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

ino_t tracee_marker(pid_t tid)
{
    struct stat status;
    return stat_proc(tid, "ns/uts", &status) ? status.st_ino : 0;
}

bool tracee_blocked_call(pid_t tid, long *number, uint64_t arguments[6])
{
    enum {
        TRIES = 1000,
        PAUSE_US = 20
    };
    for (int i = 0; i < TRIES; i++) {
        AUTO_BUFFER struct buffer line = {0};
        const char *text = read_proc(&line, tid, "syscall");
        char *rest;
        *number = strtol(text, &rest, 10);
        for (size_t j = 0; j < 6; j++)
            arguments[j] = strtoull(rest, &rest, 16);
        if (strncmp(text, "running", strlen("running")) != 0)
            return rest != text;
        usleep(PAUSE_US);
    }
    return false;
}
