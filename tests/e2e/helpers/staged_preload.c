/*
 * Preloaded into tooljail by test_staged_host.py, for what a test may not do to its machine.
 *
 * CLOCK_SET_BACK=FILE  from the time of FILE on, the clock and the stamps of files are an hour behind
 * NO_LEASES=1          as with fs.leases-enable=0
 * STOP_AT_RENAME=N     the process stops before its Nth renameat2
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void set_back(struct timespec *time)
{
    const char *path = getenv("CLOCK_SET_BACK");
    struct statx step;
    int code = errno;
    if (path && syscall(SYS_statx, AT_FDCWD, path, 0, STATX_MTIME, &step) == 0 &&
        (time->tv_sec > step.stx_mtime.tv_sec ||
         (time->tv_sec == step.stx_mtime.tv_sec && time->tv_nsec > step.stx_mtime.tv_nsec)))
        time->tv_sec -= 3600;
    errno = code;
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    int status = (int)syscall(SYS_clock_gettime, clock, out);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        set_back(out);
    return status;
}

int fstatat64(int directory, const char *path, struct stat64 *out, int flags)
{
    if (syscall(SYS_newfstatat, directory, path, out, flags) < 0)
        return -1;
    set_back(&out->st_mtim);
    set_back(&out->st_ctim);
    return 0;
}

int fstat64(int fd, struct stat64 *out)
{
    return fstatat64(fd, "", out, AT_EMPTY_PATH);
}

int fcntl64(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    long argument = va_arg(arguments, long);
    va_end(arguments);
    if (command == F_SETLEASE && getenv("NO_LEASES")) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_fcntl, fd, command, argument);
}

int renameat2(int from, const char *name, int to, const char *new_name, unsigned flags)
{
    static long count;
    const char *stop = getenv("STOP_AT_RENAME");
    if (stop && ++count == strtol(stop, NULL, 10))
        raise(SIGSTOP);
    return (int)syscall(SYS_renameat2, from, name, to, new_name, flags);
}
