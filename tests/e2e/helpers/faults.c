/*
 * Fails the Nth operation of a kind, counted over tooljail and all that it forks or runs outside a jail. The
 * test and these processes share a struct plan, in the file that TOOLJAIL_FAULTS names.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum kind {
    SET_UP = 1,
    MEMORY,
    STORE,
    LEDGER /* those of a store, in tooljail-flow itself */
};

static struct plan {
    int kind, wanted;
    atomic_int count;
    char failed[52];
} * plan;

__attribute__((constructor)) static void read_plan(void)
{
    const char *path = getenv("TOOLJAIL_FAULTS");
    int fd = path ? open(path, O_RDWR) : -1;
    if (fd >= 0)
        plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static bool fails(enum kind kind, const char *name)
{
    if (kind == STORE && strcmp(program_invocation_short_name, "tooljail-flow") == 0)
        kind = LEDGER;
    if (!plan || plan->kind != (int)kind || ++plan->count != plan->wanted)
        return false;
    memcpy(plan->failed, name, strlen(name) + 1);
    errno = kind >= STORE ? ENOSPC : ENOMEM;
    return true;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* No test here cuts the power, so a sync that is not to fail need not wait for the disk. */
int fsync(int fd)
{
    (void)fd;
    return fails(STORE, "fsync") ? -1 : 0;
}

int fdatasync(int fildes)
{
    (void)fildes;
    return fails(STORE, "fdatasync") ? -1 : 0;
}

/* Init is executed with no environment, so this passes on the two variables that make its calls count too. */
int fexecve(int fd, char *const argv[], char *const envp[])
{
    (void)envp;
    char *passed[3] = {NULL};
    size_t count = 0;
    for (char **variable = environ; *variable && count < 2; variable++)
        if (starts_with(*variable, "LD_PRELOAD=") || starts_with(*variable, "TOOLJAIL_FAULTS="))
            passed[count++] = *variable;
    return fails(SET_UP, "fexecve") ? -1 : execveat(fd, "", argv, passed, AT_EMPTY_PATH);
}

/* Each of these takes at most six words in registers, whatever their types, and returns one. */
#define FAIL(kind, name, failure)                                                                            \
    long fail_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);                         \
    long fail_##name(long a, long b, long c, long d, long e, long f)                                         \
    {                                                                                                        \
        static long (*real)(long, long, long, long, long, long);                                             \
        if (!real)                                                                                           \
            *(void **)&real = dlsym(RTLD_NEXT, #name);                                                       \
        return fails(kind, #name) ? (failure) : real(a, b, c, d, e, f);                                      \
    }

/* clang-format off */
FAIL(SET_UP, bind, -1) FAIL(SET_UP, chdir, -1) FAIL(SET_UP, close_range, -1) FAIL(SET_UP, dup2, -1)
FAIL(SET_UP, eventfd, -1) FAIL(SET_UP, fchdir, -1) FAIL(SET_UP, fdopendir, 0) FAIL(SET_UP, fsconfig, -1)
FAIL(SET_UP, fsmount, -1) FAIL(SET_UP, fsopen, -1) FAIL(SET_UP, fstat64, -1) FAIL(SET_UP, fstatat64, -1)
FAIL(SET_UP, listen, -1) FAIL(SET_UP, lstat64, -1) FAIL(SET_UP, memfd_create, -1) FAIL(SET_UP, mkdirat, -1)
FAIL(SET_UP, mknodat, -1) FAIL(SET_UP, mmap64, -1) FAIL(SET_UP, mount, -1) FAIL(SET_UP, mount_setattr, -1)
FAIL(SET_UP, move_mount, -1) FAIL(SET_UP, open64, -1) FAIL(SET_UP, open_tree, -1) FAIL(SET_UP, openat64, -1)
FAIL(SET_UP, pipe2, -1) FAIL(SET_UP, prctl, -1) FAIL(SET_UP, pthread_create, EAGAIN) FAIL(SET_UP, readdir64, 0)
FAIL(SET_UP, readlinkat, -1) FAIL(SET_UP, sendmsg, -1) FAIL(SET_UP, sethostname, -1) FAIL(SET_UP, setrlimit64, -1)
FAIL(SET_UP, setsid, -1) FAIL(SET_UP, signalfd, -1) FAIL(SET_UP, socket, -1) FAIL(SET_UP, socketpair, -1)
FAIL(SET_UP, stat64, -1) FAIL(SET_UP, symlinkat, -1) FAIL(SET_UP, syscall, -1) FAIL(SET_UP, umount2, -1)
FAIL(SET_UP, unshare, -1)

FAIL(STORE, pwrite64, -1) FAIL(STORE, ftruncate64, -1)

FAIL(MEMORY, malloc, 0) FAIL(MEMORY, calloc, 0) FAIL(MEMORY, realloc, 0)
    /* clang-format on */
