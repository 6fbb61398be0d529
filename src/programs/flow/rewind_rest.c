/* Reverts what a patch cannot hold: git's own files, directories and modes. */
#include "programs/flow/rewind_rest.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/staging/files.h"

struct rest_entry {
    int root;
    const json_t *json;
    const char *path; /* as in staging/files.h */
    mode_t mode;
};

/* Each sets errno. */
typedef int action(const struct rest_entry *entry);

static bool is_unchanged(const struct rest_entry *entry)
{
    char target[PATH_MAX], digest[SHA256_DIGEST_STRING_LENGTH];
    struct stat status;
    if (files_stat(entry->root, entry->path, &status) < 0 || (status.st_mode ^ entry->mode) & S_IFMT)
        return false;
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_FD int fd = files_open(entry->root, entry->path, S_ISLNK(entry->mode) ? O_PATH : O_RDONLY);
    ssize_t length;
    if (S_ISLNK(entry->mode))
        length = readlinkat(fd, "", target, sizeof target);
    else
        length = buffer_read(&bytes, fd, (size_t)status.st_size);
    if (length < 0)
        return false;
    buffer_add(&bytes, target, (size_t)length);
    return member_is(entry->json, "sha256",
                     SHA256Data((const uint8_t *)buffer_text(&bytes), bytes.length, digest));
}

/* A directory that is not empty stays: git apply removes it with its files, unless they are another's. */
static int remove_new(const struct rest_entry *entry)
{
    AUTO_FD int parent = files_open_parent(entry->root, entry->path);
    if (parent >= 0 && unlinkat(parent, path_name(entry->path), S_ISDIR(entry->mode) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    return S_ISDIR(entry->mode) && (errno == ENOTEMPTY || errno == ENOENT) ? 0 : -1;
}

static int make_old(const struct rest_entry *entry)
{
    if (!entry->path[1] || (!S_ISDIR(entry->mode) && !json_object_get(entry->json, "base64")))
        return 0;
    const char *name = path_name(entry->path);
    AUTO_FD int parent = files_open_parent(entry->root, entry->path);
    if (parent < 0)
        return -1;
    if (S_ISDIR(entry->mode))
        return mkdirat(parent, name, 0700) < 0 && errno != EEXIST ? -1 : 0;
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, entry->json);
    if (S_ISLNK(entry->mode))
        return symlinkat(buffer_text(&bytes), parent, name);
    AUTO_FD int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : fd_write_all(fd, bytes.data, bytes.length);
}

/* A file that the call only touched is not in the patch, and may have gone since. */
static int set_old_mode(const struct rest_entry *entry)
{
    if (S_ISLNK(entry->mode))
        return 0;
    bool is_directory = S_ISDIR(entry->mode);
    AUTO_FD int fd = files_open(entry->root, entry->path, O_RDONLY | (is_directory ? O_DIRECTORY : 0));
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    return fchmod(fd, entry->mode & (is_directory ? ALLPERMS : ACCESSPERMS));
}

/* The index is exempt: even git status rewrites it, and the old one is still right for the copy. */
static int check_new(const struct rest_entry *entry)
{
    char parent[PATH_MAX];
    bool is_index = strcmp(path_name(entry->path), "index") == 0 &&
                    strcmp(path_name(path_parent(parent, entry->path)), ".git") == 0;
    if (S_ISDIR(entry->mode) || is_index || is_unchanged(entry))
        return 0;
    errno = 0;
    return -1;
}

static int walk(int root, const json_t *rest, const char *side, bool parents_first, action *act,
                struct error *err)
{
    for (size_t i = 0, count = json_array_size(rest); i < count; i++) {
        const json_t *json = json_array_get(rest, parents_first ? i : count - 1 - i);
        AUTO_BUFFER struct buffer path = {0};
        buffer_add_text(&path, "/");
        member_add_bytes(&path, json_object_get(json, "path"));
        if (path.length >= PATH_MAX)
            return error_set(err, ENAMETOOLONG, "%.200s...", path.data + 1);
        struct rest_entry entry = {root, json, path.data, (mode_t)member_count(json, "mode")};
        if (member_is(json, "side", side) && act(&entry) < 0)
            return error_set(err, errno, "%s", path.data + 1);
    }
    return 0;
}

int rewind_rest_remove(int root, const json_t *rest, struct error *err)
{
    if (walk(root, rest, "new", true, check_new, err) < 0)
        return -1;
    return walk(root, rest, "new", false, remove_new, err);
}

/* Modes come last, as a directory's may forbid writing in it. */
int rewind_rest_restore(int root, const json_t *rest, struct error *err)
{
    if (walk(root, rest, "old", true, make_old, err) < 0)
        return -1;
    return walk(root, rest, "old", false, set_old_mode, err);
}
