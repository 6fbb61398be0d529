/* What tooljail-diff gives up before it reads a file that a tool wrote. */
#include "programs/diff/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/confine/confine.h"

/* clang-format off */
static const struct confine_call calls[] = {
    {SCMP_SYS(write), 1, {{0, SCMP_CMP_EQ, STDOUT_FILENO, 0}}},
    {SCMP_SYS(write), 1, {{0, SCMP_CMP_EQ, STDERR_FILENO, 0}}},
    {SCMP_SYS(openat), 1, {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}},
    ALLOW(openat2), /* seccomp cannot see its flags, so only Landlock limits it */
    ALLOW(read), ALLOW(pread64), ALLOW(lseek), ALLOW(getdents64), ALLOW(readlinkat), ALLOW(close),
    ALLOW(fstat), ALLOW(newfstatat),
    {SCMP_SYS(fcntl), 1, {{1, SCMP_CMP_EQ, F_GETFL, 0}}}, /* fdopendir */
    {SCMP_SYS(fcntl), 1, {{1, SCMP_CMP_EQ, F_SETFD, 0}}},
    {SCMP_SYS(ioctl), 1, {{1, SCMP_CMP_EQ, TCGETS, 0}}}, /* isatty */
    ALLOW(poll), ALLOW(ppoll), /* for a non-blocking stdout */
    ALLOW(sysinfo), ALLOW(getrandom), ALLOW(getpid), ALLOW(futex), ALLOW(clock_gettime), /* libraries */
};
/* clang-format on */

/* Exit handlers, such as a sanitizer's leak check, need calls that the filter refuses. */
static void exit_at_once(int status, void *unused)
{
    (void)unused;
    _exit(status);
}

int confine_diff(int change, int workdir, struct error *err)
{
    if (on_exit(exit_at_once, NULL) != 0)
        return error_set(err, ENOMEM, "set an exit handler");
    return confine_self(&(struct confinement){.keeps_dac_read_search = true,
                                              .readable = (int[]){change, workdir},
                                              .readable_count = 2,
                                              .calls = {{calls, COUNT(calls)}}},
                        err);
}
