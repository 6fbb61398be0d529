/* File descriptors: ownership, whole writes, small files, and passing between processes. */
#include "lib/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/base/memory.h"

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FD_PASS_MAX * sizeof(int))];
};

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved;
}

void fd_close_directory(DIR **directory)
{
    int saved = errno;
    if (*directory)
        closedir(*directory);
    *directory = NULL;
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

bool fd_is_mount_point(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

int fd_socket_pair(int type, int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

int fd_pipe(int *reading, int *writing)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reading = ends[0];
    *writing = ends[1];
    return 0;
}

int fd_open(int dir, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = resolve};
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
}

DIR *fd_open_directory(int dir, const char *path)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (directory)
        fd_take(&fd);
    return directory;
}

const struct dirent *fd_next_entry(DIR *directory)
{
    const struct dirent *entry;
    errno = 0;
    do
        entry = readdir(directory);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

ssize_t fd_read_file(int dir, const char *path, char *out, size_t size)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t length = fd < 0 ? -1 : read(fd, out, size - 1);
    out[length < 0 ? 0 : length] = '\0';
    return length;
}

int fd_write_file(int dir, const char *path, const char *text)
{
    AUTO_FD int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

int fd_from_bytes(const char *name, const void *bytes, size_t length)
{
    AUTO_FD int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, bytes, length) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return fd_take(&fd);
}

int fd_send(int socket, const void *message, size_t length, const int *fds, size_t count)
{
    union rights rights = {.space = {0}};
    struct iovec data = {.iov_base = (void *)message, .iov_len = length};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    if (count > FD_PASS_MAX)
        return error_errno(EINVAL);
    if (count) {
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.space + CMSG_LEN(0), fds, count * sizeof(int));
        header.msg_control = &rights;
        header.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t fd_receive(int socket, void *message, size_t size, int *fds, size_t count)
{
    union rights rights;
    struct iovec data = {.iov_base = message, .iov_len = size};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights};
    /* The kernel installs as many descriptors as fit, so offer room for exactly COUNT. */
    header.msg_controllen = CMSG_LEN((count < FD_PASS_MAX ? count : FD_PASS_MAX) * sizeof(int));
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;

    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return -1;
    if (count && CMSG_FIRSTHDR(&header) && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, rights.space + CMSG_LEN(0), rights.header.cmsg_len - CMSG_LEN(0));
    if (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
        for (size_t i = 0; i < count; i++)
            fd_close(&fds[i]);
        errno = header.msg_flags & MSG_TRUNC ? EMSGSIZE : EMFILE;
        return -1;
    }
    return length;
}

void fd_copy_attributes(int from, int to)
{
    AUTO_FREE char *names = memory_resize(NULL, XATTR_LIST_MAX + XATTR_SIZE_MAX);
    char *value = names + XATTR_LIST_MAX;
    ssize_t length = flistxattr(from, names, XATTR_LIST_MAX);
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (size >= 0 && strncmp(name, "user.overlay.", strlen("user.overlay.")) != 0)
            fsetxattr(to, name, value, (size_t)size, 0);
    }
}

bool fd_is_dev_null(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

bool fd_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
