/* Which system calls a tool may make, which are refused with a violation, and which the observer watches. */
#include "sandbox/seccomp/syscalls.h"

#include <fcntl.h>
#include <string.h>

/*
 * Left out on purpose, because their callers fall back on ENOSYS: clone3, whose flags a filter cannot see;
 * io_uring, whose operations pass no filter; and the newest forms of watched calls (fchmodat2, setxattrat).
 * filter_compile.c refuses some arguments of clone, unshare, ioctl, socket, socketpair and seccomp.
 */
const char syscalls_allowed[] =
    /* Files. */
    " access cachestat chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat"
    " faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync fgetxattr"
    " flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat getcwd getdents"
    " getdents64 getxattr ioctl lchown lgetxattr link linkat listxattr llistxattr lremovexattr lseek"
    " lsetxattr lstat mkdir mkdirat mknod mknodat name_to_handle_at newfstatat open openat openat2 pipe pipe2"
    " pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv removexattr"
    " rename renameat renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync"
    " sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes vmsplice write writev"
    /* Waiting. */
    " epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex"
    " futex_requeue futex_wait futex_waitv futex_wake inotify_add_watch inotify_init inotify_init1"
    " inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit poll ppoll"
    " pselect6 select"
    /* Memory. */
    " brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 mlockall"
    " mmap move_pages mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free"
    " pkey_mprotect set_mempolicy"
    /* Processes. The PID namespace confines those that name another. */
    " arch_prctl clone execve execveat exit exit_group fork get_robust_list getcpu getpgid getpgrp getpid"
    " getppid getpriority getrlimit getrusage getsid gettid ioprio_get ioprio_set kcmp personality"
    " pidfd_getfd pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace rseq"
    " sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam"
    " sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam"
    " sched_setscheduler sched_yield set_robust_list set_tid_address setpgid setpriority setrlimit setsid"
    " unshare vfork wait4 waitid"
    /* Identity, of which one is mapped; and ways to give up more. */
    " capget capset getegid geteuid getgid getgroups getresgid getresuid getuid landlock_add_rule"
    " landlock_create_ruleset landlock_restrict_self seccomp setfsgid setfsuid setgid setgroups setregid"
    " setresgid setresuid setreuid setuid"
    /* Signals. */
    " kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask"
    " rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd"
    " signalfd4 tgkill tkill"
    /* Time, and facts about the system. */
    " adjtimex alarm clock_adjtime clock_getres clock_gettime clock_nanosleep getitimer getrandom"
    " gettimeofday nanosleep setitimer sysinfo time timer_create timer_delete timer_getoverrun timer_gettime"
    " timer_settime timerfd_create timerfd_gettime timerfd_settime times uname"
    /* Sockets and IPC, each in a namespace of its own. */
    " accept accept4 bind connect getpeername getsockname getsockopt listen mq_getsetattr mq_notify mq_open"
    " mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd recvfrom recvmmsg recvmsg semctl"
    " semget semop semtimedop sendmmsg sendmsg sendto setsockopt shmat shmctl shmdt shmget shutdown socket"
    " socketpair ";

const char syscalls_refused[] =
    /* Ways to rebuild or leave the jail. */
    " chroot fsconfig fsmount fsopen fspick mount mount_setattr move_mount open_by_handle_at open_tree"
    " pivot_root setns umount2"
    /* Parts of the kernel that are large, or that no namespace divides. */
    " add_key bpf fanotify_init fanotify_mark keyctl perf_event_open request_key userfaultfd"
    /* Running the machine. */
    " acct clock_settime delete_module finit_module init_module ioperm iopl kexec_file_load kexec_load"
    " quotactl quotactl_fd reboot setdomainname sethostname settimeofday swapoff swapon syslog vhangup ";

const struct watched_call syscalls_watched[] = {
    {"open", CALL_OPEN, .path = 1, .flags = 2, .mode = 3},
    {"openat", CALL_OPEN, .dir = 1, .path = 2, .flags = 3, .mode = 4},
    {"creat", CALL_OPEN, .path = 1, .mode = 2},
    {"openat2", CALL_OPEN_HOW, .dir = 1, .path = 2, .flags = 3},
    {"chdir", CALL_ENTER, .path = 1},
    {"stat", CALL_STAT, .path = 1},
    {"lstat", CALL_STAT, .path = 1, .keeps_link = true},
    {"newfstatat", CALL_STAT, .dir = 1, .path = 2, .flags = 4},
    {"statx", CALL_STAT, .dir = 1, .path = 2, .flags = 3},
    {"access", CALL_STAT, .path = 1, .wanted = 2},
    {"faccessat", CALL_STAT, .dir = 1, .path = 2, .wanted = 3},
    {"faccessat2", CALL_STAT, .dir = 1, .path = 2, .wanted = 3, .flags = 4},
    {"readlink", CALL_STAT, .path = 1, .keeps_link = true},
    {"readlinkat", CALL_STAT, .dir = 1, .path = 2, .keeps_link = true},
    {"getdents64", CALL_LIST, .dir = 1},
    {"execve", CALL_EXEC, .path = 1},
    {"execveat", CALL_EXEC, .dir = 1, .path = 2, .flags = 5},
    {"truncate", CALL_TRUNCATE, .path = 1},
    {"chmod", CALL_METADATA, .path = 1, .mode = 2},
    {"fchmod", CALL_METADATA, .dir = 1, .mode = 2},
    {"fchmodat", CALL_METADATA, .dir = 1, .path = 2, .mode = 3},
    {"fchmodat2", CALL_METADATA, .dir = 1, .path = 2, .mode = 3, .flags = 4}, /* if a policy allows it */
    {"chown", CALL_METADATA, .path = 1},
    {"lchown", CALL_METADATA, .path = 1, .keeps_link = true},
    {"fchown", CALL_METADATA, .dir = 1},
    {"fchownat", CALL_METADATA, .dir = 1, .path = 2, .flags = 5},
    {"utime", CALL_METADATA, .path = 1},
    {"utimes", CALL_METADATA, .path = 1},
    {"futimesat", CALL_METADATA, .dir = 1, .path = 2},
    {"utimensat", CALL_METADATA, .dir = 1, .path = 2, .flags = 4},
    {"setxattr", CALL_METADATA, .path = 1},
    {"lsetxattr", CALL_METADATA, .path = 1, .keeps_link = true},
    {"fsetxattr", CALL_METADATA, .dir = 1},
    {"removexattr", CALL_METADATA, .path = 1},
    {"lremovexattr", CALL_METADATA, .path = 1, .keeps_link = true},
    {"fremovexattr", CALL_METADATA, .dir = 1},
    {"mkdir", CALL_CREATE, .path = 1, .makes_directory = true},
    {"mkdirat", CALL_CREATE, .dir = 1, .path = 2, .makes_directory = true},
    {"mknod", CALL_CREATE, .path = 1, .mode = 2},
    {"mknodat", CALL_CREATE, .dir = 1, .path = 2, .mode = 3},
    {"symlink", CALL_CREATE, .path = 2},
    {"symlinkat", CALL_CREATE, .dir = 2, .path = 3},
    {"unlink", CALL_REMOVE, .path = 1},
    {"unlinkat", CALL_REMOVE, .dir = 1, .path = 2},
    {"rmdir", CALL_REMOVE, .path = 1},
    {"rename", CALL_RENAME, .path = 1, .second_path = 2},
    {"renameat", CALL_RENAME, .dir = 1, .path = 2, .second_dir = 3, .second_path = 4},
    {"renameat2", CALL_RENAME, .dir = 1, .path = 2, .second_dir = 3, .second_path = 4, .flags = 5},
    {"link", CALL_LINK, .path = 1, .second_path = 2},
    {"linkat", CALL_LINK, .dir = 1, .path = 2, .second_dir = 3, .second_path = 4},
    /* Here `path` is the address, or the message that holds it. */
    {"bind", CALL_BIND, .path = 2},
    {"connect", CALL_CONNECT, .path = 2},
    {"sendto", CALL_SEND_TO, .path = 5},
    {"sendmsg", CALL_SEND_MESSAGE, .path = 2},
    {"sendmmsg", CALL_SEND_MESSAGE, .path = 2},
    {"ptrace", .kind = CALL_DEBUG},
    {"epoll_wait", CALL_WAIT, .timeout = 4, .in_milliseconds = true},
    {"epoll_pwait", CALL_WAIT, .timeout = 4, .in_milliseconds = true},
    {"epoll_pwait2", CALL_WAIT, .timeout = 4},
    {"io_getevents", CALL_WAIT, .timeout = 5},
    {"rt_sigtimedwait", CALL_WAIT, .timeout = 3},
    {"semtimedop", CALL_WAIT, .timeout = 4},
    {"sysinfo", .kind = CALL_SYSINFO},
    {"fstatfs", .kind = CALL_FSTATFS},
    {"inotify_add_watch", .kind = CALL_ADD_WATCH},
    {.name = NULL},
};

const uint64_t syscalls_open_writes = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
const uint64_t syscalls_open_creates = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);

const uint64_t syscalls_mark = 0x746f6f6c6a61696c;

bool syscalls_takes_mark(const struct watched_call *call)
{
    return call->kind == CALL_OPEN || call->kind == CALL_STAT;
}

enum watch_level syscalls_level(const struct watched_call *call)
{
    if (call->kind == CALL_LIST || call->kind == CALL_SYSINFO || call->kind == CALL_FSTATFS ||
        call->kind == CALL_ADD_WATCH)
        return WATCH_LEVELS;
    if (call_has_destination(call->kind) || call->kind == CALL_DEBUG || call->kind == CALL_WAIT)
        return WATCH_NETWORK;
    if (call->kind == CALL_STAT)
        return WATCH_STATS;
    return call->kind == CALL_ENTER || (call->kind == CALL_OPEN && call->flags) ? WATCH_READS : WATCH_WRITES;
}

bool watch_includes(enum watch_level level, enum watch_level other)
{
    switch (other) {
    case WATCH_NOTHING:
        return true;
    case WATCH_REFUSALS:
        return level != WATCH_NOTHING;
    case WATCH_NETWORK:
        return watch_traps_network(level);
    case WATCH_WRITES:
        return watch_traps_writes(level);
    case WATCH_READS:
        return watch_traps_reads(level);
    case WATCH_STATS:
        return level == WATCH_STATS;
    case WATCH_LEVELS:
        break;
    }
    return false;
}

enum watch_level watch_union(enum watch_level a, enum watch_level b)
{
    return watch_includes(a, b) ? a : b;
}

bool syscalls_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; length && (at = strstr(at, name)); at += length)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}
