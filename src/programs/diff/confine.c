/* What tooljail-diff gives up before it reads a file that a tool wrote. */
#include "programs/diff/confine.h"

#include <fcntl.h>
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
    ALLOW(read), ALLOW(pread64), ALLOW(lseek), ALLOW(getdents64), ALLOW(readlinkat), ALLOW(fstat),
    ALLOW(newfstatat),
    {SCMP_SYS(fcntl), 1, {{1, SCMP_CMP_EQ, F_GETFL, 0}}}, /* fdopendir */
    {SCMP_SYS(fcntl), 1, {{1, SCMP_CMP_EQ, F_SETFD, 0}}},
    {SCMP_SYS(ioctl), 1, {{1, SCMP_CMP_EQ, TCGETS, 0}}}, /* isatty */
    ALLOW(poll), ALLOW(ppoll), /* for a non-blocking stdout */
    ALLOW(sysinfo), ALLOW(getrandom), ALLOW(getpid), ALLOW(futex), ALLOW(clock_gettime), /* libraries */
};
/* clang-format on */

int confine_diff(int change, int workdir, struct error *err)
{
    /*
     * If it could close stdout, a file that openat2 opens for writing could take that number. The kernel
     * drops the argument's upper half, so "above 2" would not do: it must have both lowest bits, or a higher
     * one.
     */
    struct confine_call closes[30];
    for (size_t i = 0; i < COUNT(closes); i++) {
        scmp_datum_t bits = i ? UINT64_C(2) << i : 3;
        closes[i] = (struct confine_call){SCMP_SYS(close), 1, {{0, SCMP_CMP_MASKED_EQ, bits, bits}}};
    }
    return confine_self(&(struct confinement){.keeps_dac_read_search = true,
                                              .readable = (int[]){change, workdir},
                                              .readable_count = 2,
                                              .calls = {{calls, COUNT(calls)}, {closes, COUNT(closes)}}},
                        err);
}
