/* Trees of files beneath an open directory. */
#include "sandbox/staging/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

/* Not in <linux/magic.h>. */
#define ZFS_FILE_MAGIC 0x2fc12fc1
#define BCACHEFS_FILE_MAGIC 0xca451a4e

enum {
    SYNC_SINGLY = 64, /* past this many files, one syncfs is quicker */
    REMOVE_DEPTH = 32,
    MAX_COMPRESSION_RATIO = 16,
};

int files_open(int root, const char *path, int flags)
{
    /* A FIFO must not block us. O_PATH takes no other flag. */
    flags |= O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY);
    /* EXDEV is also the answer if the file is renamed out of ROOT during the lookup, as by a commit. */
    for (int tries = 1;; tries++) {
        int fd = fd_open(root, path[1] ? path + 1 : ".", flags,
                         RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
        if (fd >= 0 || errno != EXDEV || tries == 2)
            return fd;
    }
}

bool files_is_mostly_holes(const struct stat *status)
{
    return status->st_size / MAX_COMPRESSION_RATIO > (status->st_blocks + 8) * 512;
}

bool files_exist(int root, const char *path)
{
    struct stat status;
    return files_stat(root, path, &status) == 0;
}

int files_open_parent(int root, const char *path)
{
    char parent[PATH_MAX];
    return files_open(root, path_parent(parent, path), O_PATH | O_DIRECTORY);
}

int files_stat(int root, const char *path, struct stat *out)
{
    AUTO_FD int fd = files_open(root, path, O_PATH);
    return fd < 0 ? -1 : fstat(fd, out);
}

int files_ensure_directory(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, mode) < 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int files_ensure_parents(int root, const char *path, mode_t mode)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    char *rest = arena_copy(&arena, path + 1);
    for (const char *name; at >= 0 && (name = strsep(&rest, "/")) && rest;) {
        int next = files_ensure_directory(at, name, mode);
        fd_close(&at);
        at = next;
    }
    return fd_take(&at);
}

int files_names(struct string_list *out, struct arena *arena, int root, const char *path, struct error *err)
{
    AUTO_FD int fd = files_open(root, path, O_PATH | O_DIRECTORY);
    AUTO_DIR DIR *directory = fd < 0 ? NULL : fd_open_directory(fd, ".");
    if (!directory)
        return error_set(err, errno, "list %s", path);
    for (const struct dirent *entry; (entry = fd_next_entry(directory));) {
        if (out->count > FILES_LIMIT)
            return error_set(err, E2BIG, "%s has more than %d files", path, FILES_LIMIT);
        LIST_ADD(arena, out, arena_copy(arena, entry->d_name));
    }
    if (errno)
        return error_set(err, errno, "list %s", path);
    PATH_SORT(*out);
    return 0;
}

static bool is_full(const struct file_list *files)
{
    return files->count > FILES_LIMIT || files->path_bytes > FILES_PATH_BYTES;
}

int files_list(struct file_list *out, struct arena *arena, int root, const char *path, struct error *err)
{
    struct file file = {.path = path};
    if (out->deadline_us && clock_now_us() > out->deadline_us)
        return error_set(err, ETIMEDOUT, "%s", path);
    out->path_bytes += strlen(path);
    if (is_full(out))
        return error_set(err, 0,
                         "a change can have %d files at most, with %d MiB of paths in all; split the work, "
                         "or use --mode write",
                         FILES_LIMIT, FILES_PATH_BYTES >> 20);
    /* The path must still fit behind the name of a slot, or of the workdir. */
    if (strlen(path) > PATH_MAX - 128)
        return error_set(err, ENAMETOOLONG, "%.200s...", path);
    if (files_stat(root, path, &file.status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : error_set(err, errno, "%s", path);
    LIST_ADD(arena, out, file);

    struct string_list names = {0};
    int status = S_ISDIR(file.status.st_mode) ? files_names(&names, arena, root, path, err) : 0;
    if (status < 0 && (err->code == ENOENT || err->code == ENOTDIR))
        return 0; /* The host has removed it just now. */
    for (size_t i = 0; i < names.count && !(status && (err->code == ETIMEDOUT || is_full(out))); i++)
        status |= files_list(out, arena, root, path_join(arena, path, names.items[i]), err);
    return status;
}

void files_skip_first(struct file_list *files)
{
    files->items++;
    files->count--;
}

struct file_list files_take(struct file_list *files, const char *path)
{
    struct file_list taken = {.items = files->items};
    for (; files->count && path_within(files->items[0].path, path); taken.count++)
        files_skip_first(files);
    return taken;
}

int files_compare_inodes(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct inode_id));
}

bool files_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

uint64_t files_bytes(const struct file_list *files)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        bytes += (uint64_t)files->items[i].status.st_blocks * 512;
    return bytes;
}

int files_sync(int root, const struct file_list *files, struct error *err)
{
    if (files->count > SYNC_SINGLY) {
        AUTO_FD int fd = files_open(root, "/", O_RDONLY);
        return fd < 0 || syncfs(fd) < 0 ? error_set(err, errno, "sync") : 0;
    }
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        if (!S_ISREG(file->status.st_mode) && !S_ISDIR(file->status.st_mode))
            continue;
        AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
        if (fd < 0 || fsync(fd) < 0)
            return error_set(err, errno, "sync %s", file->path);
    }
    return 0;
}

/* What lies too deep is moved up into TOP, under its inode's number, so depth costs no descriptors. */
static int remove_entry(int top, int parent, const char *name, int depth)
{
    struct stat status;
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (depth == REMOVE_DEPTH) {
        char number[32];
        snprintf(number, sizeof number, "deep.%ju", (uintmax_t)status.st_ino);
        return renameat(parent, name, top, number);
    }
    AUTO_DIR DIR *directory = fd_open_directory(parent, name);
    while (directory && unlinkat(parent, name, AT_REMOVEDIR) < 0) {
        bool found = false;
        if (errno != ENOTEMPTY)
            return -1;
        rewinddir(directory);
        for (const struct dirent *entry; (entry = fd_next_entry(directory));) {
            if (remove_entry(depth ? top : dirfd(directory), dirfd(directory), entry->d_name, depth + 1) < 0)
                return -1;
            found = true;
        }
        if (!found)
            return error_errno(ENOTEMPTY);
    }
    return directory ? 0 : -1;
}

int files_remove(int directory, const char *name, struct error *err)
{
    return remove_entry(-1, directory, name, 0) < 0 ? error_set(err, errno, "remove %s", name) : 0;
}

bool files_are_local(int fd)
{
    static const unsigned local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,    BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,        OVERLAYFS_SUPER_MAGIC,
                                     ZFS_FILE_MAGIC,   BCACHEFS_FILE_MAGIC};
    struct statfs status;
    if (fstatfs(fd, &status) < 0)
        return false;
    for (size_t i = 0; i < COUNT(local); i++)
        if ((unsigned)status.f_type == local[i])
            return true;
    return false;
}

void files_await_clock(struct timespec moment)
{
    struct timespec coarse;
    for (int tries = 0; tries < 100; tries++) {
        clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
        if (clock_later(coarse, moment))
            return;
        usleep(500);
    }
}
