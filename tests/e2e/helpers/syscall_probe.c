/*
 * Makes one system call, and prints the name of its errno, or "ok".
 *
 * usage: tooljail-syscall NAME [ARGUMENT...]   an argument is a number, or else a string
 *        tooljail-syscall i386|x32             getpid, through that ABI
 *        tooljail-syscall listen COMMAND...    runs COMMAND beneath a seccomp listener
 *        tooljail-syscall block NAME COMMAND...  runs COMMAND with EPERM for that call
 */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int run_filtered(uint32_t action, const char *name, char **command)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(name), 0) < 0 ||
        seccomp_load(filter) < 0)
        return 2;
    if (action == SCMP_ACT_NOTIFY)
        fcntl(seccomp_notify_fd(filter), F_SETFD, 0);
    execvp(command[0], command);
    return 2;
}

static long call_named(int count, char **words)
{
    long arguments[6] = {0};
    for (int i = 1; i < count && i <= 6; i++) {
        char *end;
        arguments[i - 1] = strtol(words[i], &end, 0);
        if (*end || end == words[i])
            arguments[i - 1] = (long)words[i];
    }
    pid_t self = getpid();
    long result = syscall(seccomp_syscall_resolve_name(words[0]), arguments[0], arguments[1], arguments[2],
                          arguments[3], arguments[4], arguments[5]);
    if (result == 0 && getpid() != self)
        _exit(0);
    return result;
}

static long call_foreign(const char *abi)
{
    long result = -ENOSYS;
#ifdef __x86_64__
    if (strcmp(abi, "x32") == 0)
        return syscall(0x40000000 | SYS_getpid);
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(20L) : "r8", "r9", "r10", "r11", "memory");
#endif
    (void)abi;
    errno = (int)-result;
    return result;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    if (argc > 2 && strcmp(argv[1], "listen") == 0)
        return run_filtered(SCMP_ACT_NOTIFY, "vhangup", argv + 2);
    if (argc > 3 && strcmp(argv[1], "block") == 0)
        return run_filtered(SCMP_ACT_ERRNO(EPERM), argv[2], argv + 3);
    long result = strcmp(argv[1], "i386") == 0 || strcmp(argv[1], "x32") == 0
                      ? call_foreign(argv[1])
                      : call_named(argc - 1, argv + 1);
    puts(result < 0 ? strerrorname_np(errno) : "ok");
    return 0;
}
