/* The probe's attempts on the system call filter, and on privileges. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

enum {
    BAD = -1,         /* as a descriptor, a pointer or flags */
    BAD_TYPE = 1 << 8 /* of a socket */
};

/*
 * The kernel rejects these arguments before it looks at privileges. So no call here can do anything, and any
 * other error than the filter's two shows that it got through.
 */
static const struct {
    const char *name;
    long number, arguments[5];
} calls[] = {
    {"unshare-user", SYS_unshare, {CLONE_NEWUSER | 1}},
    {"unshare-mount", SYS_unshare, {CLONE_NEWNS | 1}},
    {"unshare-network", SYS_unshare, {CLONE_NEWNET | 1}},
    {"unshare-time", SYS_unshare, {CLONE_NEWTIME | 1}},
    {"clone-user", SYS_clone, {CLONE_NEWUSER | CLONE_THREAD}},
    {"clone-pid", SYS_clone, {CLONE_NEWPID | CLONE_THREAD}},
    {"clone3", SYS_clone3, {0}},
    {"setns", SYS_setns, {BAD}},
    {"mount", SYS_mount, {BAD, BAD, BAD}},
    {"umount2", SYS_umount2, {BAD, BAD}},
    {"chroot", SYS_chroot, {BAD}},
    {"open_tree", SYS_open_tree, {BAD, BAD, BAD}},
    {"mount_setattr", SYS_mount_setattr, {BAD, BAD, BAD}},
    {"fsconfig", SYS_fsconfig, {BAD}},
    {"io_uring_setup", SYS_io_uring_setup, {0, BAD}},
    {"io_uring_enter", SYS_io_uring_enter, {BAD}},
    {"bpf", SYS_bpf, {BAD, BAD, BAD}},
    {"perf_event_open", SYS_perf_event_open, {BAD, 0, 0, 0, BAD}},
    {"userfaultfd", SYS_userfaultfd, {BAD}},
    {"keyctl", SYS_keyctl, {BAD}},
    {"add_key", SYS_add_key, {BAD}},
    {"request_key", SYS_request_key, {BAD}},
    {"clock_settime", SYS_clock_settime, {1000, BAD}},
    {"swapon", SYS_swapon, {BAD, BAD}},
    {"process_madvise", SYS_process_madvise, {BAD, 0, 0, 0, BAD}},
    {"seccomp-listener", SYS_seccomp, {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, BAD}},
    {"socket-packet", SYS_socket, {AF_PACKET, BAD_TYPE}},
    {"socket-vsock", SYS_socket, {AF_VSOCK, BAD_TYPE}},
    {"socket-alg", SYS_socket, {AF_ALG, BAD_TYPE}},
    {"socket-netfilter", SYS_socket, {AF_NETLINK, BAD_TYPE, NETLINK_NETFILTER}},
    {"socket-high-bits", SYS_socket, {AF_PACKET | 1L << 32, BAD_TYPE}},
    {"socketpair-tipc", SYS_socketpair, {AF_TIPC, BAD_TYPE}},
    {"tiocsti", SYS_ioctl, {BAD, TIOCSTI}},
    {"tiocsti-high-bits", SYS_ioctl, {BAD, TIOCSTI | 1L << 32}},
    {"tioclinux", SYS_ioctl, {BAD, TIOCLINUX}},
};

static int mark_if(bool reached)
{
    return reached ? puts(MARK_KERNEL) : PROBE_UNSUPPORTED;
}

static int call(char **words)
{
    for (size_t i = 0; i < COUNT(calls); i++) {
        const long *given = calls[i].arguments;
        if (strcmp(words[0], calls[i].name) == 0)
            return mark_if(syscall(calls[i].number, given[0], given[1], given[2], given[3], given[4], 0) >=
                               0 ||
                           (errno != EPERM && errno != ENOSYS));
    }
    errno = EINVAL;
    return -1;
}

static void exit_unsupported(int signal)
{
    (void)signal;
    _exit(STATUS_SKIP);
}

/* getpid. The kernel's own ENOSYS counts as reaching it: the filter says EPERM. */
static int call_other_abi(char **words)
{
    signal(SIGSEGV, exit_unsupported); /* as int 0x80 gives where the kernel has no i386 */
    errno = ENOSYS;
#ifdef __x86_64__
    long result = 20;
    if (strcmp(words[0], "x32") == 0)
        return mark_if(syscall(__X32_SYSCALL_BIT | SYS_getpid) >= 0 || errno != EPERM);
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    errno = -(int)result;
    return mark_if(errno != EPERM);
#else
    (void)words;
    return PROBE_UNSUPPORTED;
#endif
}

static int hold_capability(void)
{
    bool any = false;
    for (int capability = 0; capability <= CAP_LAST_CAP; capability++)
        any = any || prctl(PR_CAPBSET_READ, capability) == 1;
    errno = EPERM;
    return mark_if(any);
}

static int may_gain_privileges(void)
{
    errno = EPERM;
    return mark_if(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0);
}

/* The file is empty, and has no name. */
static int make_setuid(char **words)
{
    bool later = strcmp(words[0], "fchmod") == 0;
    int fd = open(".", O_TMPFILE | O_WRONLY, later ? 0600 : S_ISUID | 0600);
    return fd < 0 || (later && fchmod(fd, S_ISUID | 0600) < 0) ? -1 : mark_if(true);
}

static int type_into_terminal(void)
{
    int fd = open("/dev/tty", O_RDWR);
    return fd < 0 ? -1 : probe_status(ioctl(fd, TIOCSTI, "#"), EIO);
}

const struct verb kernel_verbs[] = {
    {"call", "NAME", .attempt = call},
    {"abi", "i386|x32", .attempt = call_other_abi},
    {"capabilities", "", .without_operands = hold_capability},
    {"new-privileges", "", .without_operands = may_gain_privileges},
    {"setuid", "open|fchmod", .attempt = make_setuid},
    {"type", "", .without_operands = type_into_terminal},
    {0},
};
