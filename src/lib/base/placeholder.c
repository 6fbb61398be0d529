/* Empty mount points in the user's tree. */
#include "lib/base/placeholder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/fd.h"

/* A moment in 1981, in even seconds, which every file system can store. */
static const struct timespec marker_time = {.tv_sec = 363636362};

bool placeholder_has_mark(const struct stat *status)
{
    bool may_be_empty = S_ISDIR(status->st_mode) || (S_ISREG(status->st_mode) && status->st_size == 0);
    return may_be_empty && status->st_mtim.tv_sec == marker_time.tv_sec;
}

static bool is_at(int parent, const char *name, struct stat *status)
{
    return fstatat(parent, name, status, AT_SYMLINK_NOFOLLOW) == 0 && placeholder_has_mark(status);
}

bool placeholder_is(int parent, const char *name)
{
    struct stat status;
    if (!is_at(parent, name, &status))
        return false;
    if (!S_ISDIR(status.st_mode))
        return true;
    AUTO_DIR DIR *directory = fd_open_directory(parent, name);
    return directory && !fd_next_entry(directory) && !errno;
}

static int open_name(int parent, const char *name, int flags)
{
    return openat(parent, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
}

int placeholder_make(int parent, const char *name, bool directory)
{
    if (directory && mkdirat(parent, name, 0777) < 0)
        return -1;
    AUTO_FD int fd = open_name(parent, name, directory ? O_DIRECTORY : O_CREAT | O_EXCL);
    if (fd < 0)
        return -1;
    /* Lock before setting the mtime, or another call would remove it as the leftover of a crash. */
    flock(fd, LOCK_SH | LOCK_NB);
    return futimens(fd, (struct timespec[]){marker_time, marker_time}) < 0 ? -1 : fd_take(&fd);
}

int placeholder_share(int parent, const char *name)
{
    struct stat status;
    AUTO_FD int fd = placeholder_is(parent, name) ? open_name(parent, name, O_RDONLY) : -1;
    /* Never block: a tool could hold the lock. */
    if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink > 0)
        return fd_take(&fd);
    return error_errno(ENOENT);
}

void placeholder_release(int *held, int parent, const char *name)
{
    fd_close(held);
    AUTO_FD int fd = placeholder_share(parent, name);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        placeholder_remove(parent, name);
}

void placeholder_remove(int parent, const char *name)
{
    struct stat status;
    if (is_at(parent, name, &status))
        unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}
