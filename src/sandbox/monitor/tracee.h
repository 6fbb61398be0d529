/*
 * Reads from a thread of the jail that is stopped in a system call. TID is the supervisor's number for it.
 * These work on a thread that is not dumpable too, since the supervisor owns the jail's user namespace.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    TRACEE_WAIT_SIZE = 128
};

enum disposition {
    SIGNAL_CAUGHT,
    SIGNAL_IGNORED, /* by choice or by default */
    SIGNAL_STOPS_OR_KILLS,
};

bool tracee_read(pid_t tid, uint64_t address, void *out, size_t size);
bool tracee_read_path(pid_t tid, uint64_t address, char out[PATH_MAX]);
/* Where the thread's descriptor FD, or AT_FDCWD, leads in the jail. False for a pipe and its like. */
bool tracee_fd_path(pid_t tid, int fd, char out[PATH_MAX]);
/* A copy of the thread's descriptor FD, or -1. */
int tracee_fd(pid_t tid, int fd);
/* The process id as the jail counts, or 0. */
pid_t tracee_jail_pid(pid_t tid);
/* The same for the thread itself. */
pid_t tracee_jail_tid(pid_t tid);
/* Whether ID is the thread's in the jail, or in a PID namespace within it. */
bool tracee_has_id(pid_t tid, pid_t id);
/* The letter that ps(1) shows, or '\0'. */
char tracee_state(pid_t tid);
/* The thread's wchan. False if it is awake, or the kernel does not provide one. */
bool tracee_wait_name(pid_t tid, char out[TRACEE_WAIT_SIZE]);
enum disposition tracee_disposition(pid_t tid, int number);
/* The number after LABEL in the thread's FILE in /proc, or 0. */
unsigned long tracee_octal_field(pid_t tid, const char *file, const char *label);
/* The executable's path in the jail, or "". */
void tracee_program(pid_t tid, char out[PATH_MAX]);
/* Whether every descriptor below LIMIT is taken. */
bool tracee_files_full(pid_t tid, uint64_t limit);
/* Whether it runs the same executable as OTHER. */
bool tracee_has_program_of(pid_t tid, pid_t other);
/* The inode of its UTS namespace, which marks a session's call; or 0. */
ino_t tracee_marker(pid_t tid);
/* The call that it sleeps in, or is about to. It fails for a thread that is not dumpable, unless we are root.
 */
bool tracee_blocked_call(pid_t tid, long *number, uint64_t arguments[6]);
