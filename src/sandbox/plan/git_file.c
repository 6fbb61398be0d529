/* Opens files of a repository. */
#include "sandbox/plan/git_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"

enum {
    LEASE_TRIES = 1000,
    LEASE_PAUSE_US = 1000,
};

int git_file_reopen(int file, int flags)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode))
        return error_errno(EINVAL);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    /* Another supervisor holds a lease briefly while it writes. A tool could hold one for long. */
    for (int tries = 1;; tries++) {
        int fd = open(path, flags | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0 || errno != EWOULDBLOCK || tries == LEASE_TRIES)
            return fd;
        usleep(LEASE_PAUSE_US);
    }
}

int git_file_read(struct buffer *out, int file, size_t limit)
{
    AUTO_FD int fd = git_file_reopen(file, O_RDONLY);
    if (fd < 0)
        return -1;
    return buffer_read(out, fd, limit);
}
