/* Strings that identify a version of a file. */
#include "sandbox/staging/fingerprints.h"

#include <errno.h>
#include <fcntl.h>
#include <sha1.h>
#include <sha2.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

#define INDEX_PREFIX "index "

enum {
    STAT_MARK = '@',
    /* How much of a stat fingerprint survives a rename, which on XFS also sets a directory's mtime. */
    STAT_DIRECTORY_PART = 1 + 16 + 1 + 8,
    STAT_FILE_PART = STAT_DIRECTORY_PART + 1 + 16 + 1 + 16 + 1 + 8,
    LARGEST_INDEX = 256 << 20
};

const char *fingerprint_stat(struct arena *arena, const struct stat *status)
{
    return arena_printf(arena, "%c%016jx %08x %016jx %016jx.%08lx %016jx.%08lx", STAT_MARK,
                        (uintmax_t)status->st_ino, status->st_mode, (uintmax_t)status->st_size,
                        (uintmax_t)status->st_mtim.tv_sec, (unsigned long)status->st_mtim.tv_nsec,
                        (uintmax_t)status->st_ctim.tv_sec, (unsigned long)status->st_ctim.tv_nsec);
}

static const size_t hash_sizes[] = {SHA1_DIGEST_LENGTH, SHA256_DIGEST_LENGTH};

static bool read_index(struct buffer *out, int root, const struct file *file)
{
    const struct stat *status = &file->status;
    /* Holes and hard links let a tool make a huge input for free, and all of it would be read here. */
    if (!S_ISREG(status->st_mode) || status->st_nlink > 1 || files_is_mostly_holes(status))
        return false;
    AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
    return fd >= 0 && buffer_read(out, fd, LARGEST_INDEX) >= 0;
}

void fingerprint_each_tracked(int workdir, git_index_visitor *visit, void *owner)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct file index = {.path = "/.git/index"};
    if (files_stat(workdir, index.path, &index.status) < 0 || !read_index(&bytes, workdir, &index))
        return;
    for (size_t i = 0; i < COUNT(hash_sizes); i++)
        if (git_index_each(&bytes, hash_sizes[i], visit, owner))
            return;
}

const char *fingerprint_index(struct arena *arena, int root, const struct file *file)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!read_index(&bytes, root, file))
        return NULL;
    char digest[SHA256_DIGEST_STRING_LENGTH];
    for (size_t i = 0; i < COUNT(hash_sizes); i++)
        if (git_index_digest(digest, &bytes, hash_sizes[i]))
            return arena_printf(arena, INDEX_PREFIX "%o %s", file->status.st_mode, digest);
    return NULL;
}

bool fingerprint_is_index(const char *text)
{
    return text && strncmp(text, INDEX_PREFIX, strlen(INDEX_PREFIX)) == 0;
}

int fingerprint_contents(const char **out, struct hasher *hasher, int root, const struct file *file,
                         const char *name, struct error *err)
{
    if (strcmp(name, "index") == 0 && (*out = fingerprint_index(hasher->arena, root, file)))
        return 0;
    return content_fingerprint(out, hasher, root, file, err);
}

static bool is_same_but_moved(const char *text, const char *other, mode_t mode)
{
    return strncmp(text, other, S_ISDIR(mode) ? STAT_DIRECTORY_PART : STAT_FILE_PART) == 0;
}

bool fingerprint_matches(const char *text, struct hasher *hasher, int root, const struct file *file,
                         bool was_moved)
{
    AUTO_ARENA struct arena arena = {0};
    const char *found = NULL;
    if (text[0] == STAT_MARK) {
        found = fingerprint_stat(&arena, &file->status);
        if (was_moved)
            return is_same_but_moved(text, found, file->status.st_mode);
    } else if (fingerprint_is_index(text)) {
        found = fingerprint_index(&arena, root, file);
    } else if (content_fingerprint(&found, hasher, root, file, ERROR_IGNORED) < 0) {
        return false;
    }
    return found && strcmp(text, found) == 0;
}

void fingerprint_update_stat(struct fingerprint *item, struct arena *arena, const struct stat *status)
{
    const char *text = fingerprint_stat(arena, status);
    if (is_same_but_moved(item->text, text, status->st_mode))
        item->text = text;
}

struct fingerprint_list fingerprints_within(const struct fingerprint_list *list, const char *path)
{
    struct fingerprint_list tree = {PATH_FIND(*list, path), 0};
    size_t available = tree.items ? list->count - (size_t)(tree.items - list->items) : 0;
    while (tree.count < available && path_within(tree.items[tree.count].path, path))
        tree.count++;
    return tree;
}

const char *fingerprints_find(const struct fingerprint_list *list, const char *path)
{
    const struct fingerprint *found = PATH_FIND(*list, path);
    return found ? found->text : NULL;
}

/* Each path and each text ends with a NUL. */
int fingerprints_write(const struct fingerprint_list *list, int directory, const char *name)
{
    AUTO_BUFFER struct buffer bytes = {0};
    for (size_t i = 0; i < list->count; i++) {
        buffer_add(&bytes, list->items[i].path, strlen(list->items[i].path) + 1);
        buffer_add(&bytes, list->items[i].text, strlen(list->items[i].text) + 1);
    }
    AUTO_FD int fd = openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, bytes.data, bytes.length) < 0)
        return -1;
    return ftruncate(fd, (off_t)bytes.length);
}

int fingerprints_read(struct fingerprint_list *out, struct arena *arena, int directory, const char *name)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_FD int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || buffer_read(&bytes, fd, SIZE_MAX) < 0)
        return -1;
    for (size_t at = 0; at < bytes.length;) {
        const char *path = bytes.data + at;
        at += strlen(path) + 1;
        if (path[0] != '/' || at >= bytes.length)
            return error_errno(EBADMSG);
        LIST_ADD(arena, out,
                 (struct fingerprint){arena_copy(arena, path), arena_copy(arena, bytes.data + at)});
        at += strlen(bytes.data + at) + 1;
    }
    return 0;
}
