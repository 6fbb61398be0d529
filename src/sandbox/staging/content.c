/* What is in a file: its fingerprint, and copies of it. */
#include "sandbox/staging/content.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <sha2.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

enum {
    BLOCK = 4096,
    CHUNK = 16 * BLOCK
};

/* Calls USE for each block that is not all zeros, so what it sees does not depend on the file system. */
static int each_block(int fd, int (*use)(void *owner, const char *bytes, size_t length, off_t offset),
                      void *owner)
{
    static const char zeros[BLOCK];
    char chunk[CHUNK];
    for (off_t offset = 0; (offset = lseek(fd, offset, SEEK_DATA)) >= 0; offset += CHUNK) {
        offset -= offset % BLOCK;
        ssize_t length = pread(fd, chunk, CHUNK, offset);
        if (length <= 0)
            return (int)length;
        for (ssize_t at = 0; at < length; at += BLOCK) {
            size_t size = (size_t)(length - at < BLOCK ? length - at : BLOCK);
            if (memcmp(chunk + at, zeros, size) != 0 && use(owner, chunk + at, size, offset + at) < 0)
                return -1;
        }
    }
    return errno == ENXIO ? 0 : -1;
}

static int hash_block(void *context, const char *bytes, size_t length, off_t offset)
{
    SHA256Update(context, (const uint8_t *)&offset, sizeof offset);
    SHA256Update(context, (const uint8_t *)bytes, length);
    return 0;
}

static ssize_t read_link(char target[PATH_MAX], int root, const char *path)
{
    AUTO_FD int link = files_open(root, path, O_PATH);
    ssize_t length = link < 0 ? -1 : readlinkat(link, "", target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length;
}

static int hash_file(const char **out, struct arena *arena, int root, const struct file *file,
                     struct error *err)
{
    mode_t mode = file->status.st_mode;
    char target[PATH_MAX], digest[SHA256_DIGEST_STRING_LENGTH];
    SHA2_CTX context;
    SHA256Init(&context);
    if (S_ISLNK(mode)) {
        if (read_link(target, root, file->path) < 0)
            return error_set(err, errno, "read %s", file->path);
        hash_block(&context, target, strlen(target), 0);
    } else if (S_ISREG(mode)) {
        AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
        if (fd < 0 || each_block(fd, hash_block, &context) < 0)
            return error_set(err, errno, "read %s", file->path);
        hash_block(&context, "", 0, file->status.st_size);
    }
    /* A directory inherits its setgid bit, which is no change to it. */
    *out = S_ISDIR(mode) ? arena_printf(arena, "%o", mode & ~(mode_t)S_ISGID)
                         : arena_printf(arena, "%o %s", mode, SHA256End(&context, digest));
    return 0;
}

struct linked_file {
    struct inode_id id;
    const char *fingerprint;
};

int content_fingerprint(const char **out, struct hasher *hasher, int root, const struct file *file,
                        struct error *err)
{
    if (!S_ISREG(file->status.st_mode) || file->status.st_nlink < 2)
        return hash_file(out, hasher->arena, root, file, err);
    struct linked_file *added = arena_alloc(hasher->arena, sizeof *added);
    *added = (struct linked_file){{file->status.st_dev, file->status.st_ino}, NULL};
    struct linked_file **known = tsearch(added, &hasher->linked, files_compare_inodes);
    if (!known)
        return error_set(err, ENOMEM, "read %s", file->path);
    if (!(*known)->fingerprint && hash_file(&(*known)->fingerprint, hasher->arena, root, file, err) < 0)
        return -1;
    *out = (*known)->fingerprint;
    return 0;
}

bool content_is_same(struct hasher *hasher, int root_a, const struct file *a, int root_b,
                     const struct file *b)
{
    const char *first, *second;
    return a->status.st_size == b->status.st_size &&
           content_fingerprint(&first, hasher, root_a, a, ERROR_IGNORED) == 0 &&
           content_fingerprint(&second, hasher, root_b, b, ERROR_IGNORED) == 0 && strcmp(first, second) == 0;
}

static void free_nothing(void *item)
{
    (void)item;
}

void content_forget(struct hasher *hasher)
{
    tdestroy(hasher->linked, free_nothing);
    hasher->linked = NULL;
}

static int write_block(void *fd, const char *bytes, size_t length, off_t offset)
{
    return lseek(*(int *)fd, offset, SEEK_SET) < 0 ? -1 : fd_write_all(*(int *)fd, bytes, length);
}

int content_copy_bytes(int from, int to, off_t size)
{
    return each_block(from, write_block, &to) < 0 ? -1 : ftruncate(to, size);
}

static int create(int from, int to, const struct file *file, bool is_linked)
{
    AUTO_FD int parent = files_open_parent(to, file->path);
    const char *name = path_name(file->path);
    char target[PATH_MAX];
    mode_t type = file->status.st_mode & S_IFMT;
    if (parent < 0)
        return -1;
    if (is_linked) {
        AUTO_FD int source_parent = files_open_parent(from, file->path);
        return linkat(source_parent, name, parent, name, 0);
    }
    if (type == S_IFLNK)
        return read_link(target, from, file->path) < 0 ? -1 : symlinkat(target, parent, name);
    if (type == S_IFDIR)
        return mkdirat(parent, name, 0700);
    if (type != S_IFREG)
        return mknodat(parent, name, type | 0600, file->status.st_rdev);
    AUTO_FD int source = files_open(from, file->path, O_RDONLY);
    AUTO_FD int copy = source < 0 ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return copy < 0 ? -1 : content_copy_bytes(source, copy, file->status.st_size);
}

static int finish(int from, int to, const struct file *file)
{
    AUTO_FD int parent = files_open_parent(to, file->path);
    const char *name = path_name(file->path);
    mode_t mode = file->status.st_mode;
    if (parent < 0)
        return -1;
    /* Only root can give a file away. A copy with another owner must not be setuid. */
    if (fchownat(parent, name, file->status.st_uid, file->status.st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
        !S_ISDIR(mode))
        mode &= ~(mode_t)(S_ISUID | S_ISGID);
    if (S_ISREG(mode) || S_ISDIR(mode)) {
        AUTO_FD int source = files_open(from, file->path, O_RDONLY),
                    copy = files_open(to, file->path, O_RDONLY);
        fd_copy_attributes(source, copy);
    }
    if (!S_ISLNK(mode) && fchmodat(parent, name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return utimensat(parent, name, (struct timespec[]){file->status.st_atim, file->status.st_mtim},
                     AT_SYMLINK_NOFOLLOW);
}

int content_copy(int from, int to, const char *path, bool hard_links, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0}, made = {0};
    if (files_list(&files, &arena, from, path, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++) {
        const struct file *file = &files.items[i];
        bool is_linked = hard_links && !S_ISDIR(file->status.st_mode);
        if (create(from, to, file, is_linked) < 0)
            return error_set(err, errno, "copy %s", file->path);
        if (!is_linked)
            LIST_ADD(&arena, &made, *file);
    }
    /* Children first, as making them changes their directory's time. */
    for (size_t i = made.count; i-- > 0;)
        if (finish(from, to, &made.items[i]) < 0)
            return error_set(err, errno, "copy %s", made.items[i].path);
    LIST_ADD(&arena, &made, (struct file){"/", {.st_mode = S_IFDIR}});
    return files_sync(to, &made, err);
}
