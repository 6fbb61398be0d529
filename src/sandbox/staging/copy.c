/* Bounded copies of files that a running tool may be changing. */
#include "sandbox/staging/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

enum {
    MAX_DEPTH = 64
};

struct entry_copy {
    int from;
    const char *name;
    int to;
    const char *to_name, *path;
    int depth;
};

/* Root's tool has no power over another user's files, and must not get it from its supervisor. */
static bool tool_can_read(const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    if (status->st_gid == 0)
        needed <<= 3;
    return geteuid() != 0 || status->st_uid == 0 || (status->st_mode & needed) == needed;
}

mode_t copy_mode(mode_t mode)
{
    return (mode & (S_IFMT | ACCESSPERMS)) | (S_ISDIR(mode) ? S_IRWXU : S_IRUSR);
}

int copy_mode_and_times(int copy, const struct stat *original)
{
    if (fchmod(copy, copy_mode(original->st_mode) & ACCESSPERMS) < 0)
        return -1;
    return futimens(copy, (struct timespec[]){original->st_atim, original->st_mtim});
}

static int copy_entry(struct copier *copier, struct entry_copy entry);

static int copy_directory(struct copier *copier, struct entry_copy entry, int source)
{
    if (mkdirat(entry.to, entry.to_name, 0700) < 0)
        return -1;
    AUTO_FD int copy = openat(entry.to, entry.to_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR DIR *directory = copy < 0 ? NULL : fd_open_directory(source, ".");
    for (const struct dirent *child; directory && (child = fd_next_entry(directory));) {
        AUTO_ARENA struct arena arena = {0};
        const char *name = child->d_name, *path = path_join(&arena, entry.path, name);
        if (copy_entry(copier, (struct entry_copy){source, name, copy, name, path, entry.depth + 1}) < 0 &&
            errno != ENOENT)
            return -1;
    }
    return !directory || errno ? -1 : fd_take(&copy);
}

static int copy_file(struct copier *copier, struct entry_copy entry, int source, off_t size)
{
    if ((uint64_t)size > COPY_MAX_BYTES - copier->bytes)
        return error_errno(EFBIG);
    copier->bytes += (uint64_t)size;
    AUTO_FD int copy = openat(entry.to, entry.to_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = 1;
    for (off_t offset = 0; copy >= 0 && offset < size && sent > 0;)
        sent = sendfile(copy, source, &offset, (size_t)(size - offset));
    return sent < 0 ? -1 : fd_take(&copy);
}

static int copy_contents(struct copier *copier, struct entry_copy entry, int node, const struct stat *status)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", node);
    if (!tool_can_read(status))
        return error_errno(EACCES);
    /* Through the descriptor, as the name may be another file's by now. */
    AUTO_FD int source = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (source < 0)
        return -1;
    AUTO_FD int copy = -1;
    if (S_ISDIR(status->st_mode))
        copy = copy_directory(copier, entry, source);
    else
        copy = copy_file(copier, entry, source, status->st_size);
    return copy < 0 ? -1 : copy_mode_and_times(copy, status);
}

static int copy_link(struct entry_copy entry, int node, const struct stat *status)
{
    char target[PATH_MAX] = "";
    if (readlinkat(node, "", target, sizeof target - 1) < 0 || symlinkat(target, entry.to, entry.to_name) < 0)
        return -1;
    return utimensat(entry.to, entry.to_name, (struct timespec[]){status->st_atim, status->st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}

static int copy_entry(struct copier *copier, struct entry_copy entry)
{
    if (copier->files >= COPY_MAX_FILES || entry.depth > MAX_DEPTH)
        return error_errno(EFBIG);
    copier->files++;
    struct stat status;
    struct statx more;
    AUTO_FD int node = openat(entry.from, entry.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (node < 0 || fstat(node, &status) < 0 || statx(node, "", AT_EMPTY_PATH, 0, &more) < 0)
        return -1;
    if (entry.depth > 0 && more.stx_attributes & STATX_ATTR_MOUNT_ROOT) {
        if (!copier->skips_mount || !copier->skips_mount(copier->owner, entry.path))
            return error_errno(EXDEV);
        if (S_ISDIR(status.st_mode))
            return mkdirat(entry.to, entry.to_name, 0700);
        return mknodat(entry.to, entry.to_name, S_IFREG | 0600, 0);
    }
    if (S_ISLNK(status.st_mode))
        return copy_link(entry, node, &status);
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return copy_contents(copier, entry, node, &status);
    return 0;
}

int copy_tree(struct copier *copier, int from, const char *name, int to, const char *to_name,
              const char *path)
{
    return copy_entry(copier, (struct entry_copy){from, name, to, to_name, path, 0});
}

int copy_make_parents(int root, const char *path, int modes)
{
    char above[PATH_MAX];
    int existing = files_open_parent(root, path);
    if (existing >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
        return existing;
    struct stat status;
    AUTO_FD int parent = copy_make_parents(root, path_parent(above, path), modes);
    bool known = modes >= 0 && files_stat(modes, above, &status) == 0 && S_ISDIR(status.st_mode);
    mode_t mode = known ? (status.st_mode & ACCESSPERMS) | S_IRWXU : 0755;
    if (parent < 0 || (unlinkat(parent, path_name(above), 0) < 0 && errno != ENOENT) ||
        mkdirat(parent, path_name(above), mode) < 0)
        return -1;
    AUTO_FD int made = files_open(root, above, O_RDONLY | O_DIRECTORY);
    return made < 0 || fchmod(made, mode) < 0 ? -1 : fd_take(&made);
}

int copy_replace(struct copier *copier, int from, const char *source, int to, const char *path, int modes,
                 struct error *err)
{
    if (!source) {
        AUTO_FD int existing = files_open_parent(to, path);
        return existing < 0 ? 0 : files_remove(existing, path_name(path), err);
    }
    AUTO_FD int parent = copy_make_parents(to, path, modes);
    if (parent < 0)
        return error_set(err, errno, "make the directory of %s", path + 1);
    if (files_remove(parent, path_name(path), err) < 0)
        return -1;
    AUTO_FD int source_parent = files_open_parent(from, source);
    if (copy_tree(copier, source_parent, path_name(source), parent, path_name(path), source) < 0)
        return error_set(err, errno, "copy %s", path + 1);
    return 0;
}
