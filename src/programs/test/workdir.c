/* What a run has done to the room's workdir. */
#include "programs/test/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "programs/test/fixtures.h"

#define PENDING ROOM_STATE "/tooljail/changes/pending"
#define LEFT ROOM_STATE "/tooljail/left"

enum {
    PIECE_BYTES = 64 << 10
};

int workdir_list(struct file_list *out, struct arena *arena, struct error *err)
{
    AUTO_FD int root = open(ROOM_WORKDIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return root < 0 ? 0 : files_list(out, arena, root, "/", err);
}

void workdir_await_clock(const struct file_list *before)
{
    for (size_t i = 0; i < before->count; i++)
        if (!S_ISDIR(before->items[i].status.st_mode))
            files_await_clock(before->items[i].status.st_ctim);
}

static bool differs(const struct stat *a, const struct stat *b)
{
    return a->st_mode != b->st_mode ||
           (!S_ISDIR(a->st_mode) &&
            (a->st_ino != b->st_ino || a->st_size != b->st_size || clock_later(b->st_ctim, a->st_ctim)));
}

/* To its end, but for the holes, of which a tool can make terabytes. */
static void search_content(struct leaks *leaks, int fd, const char *place)
{
    AUTO_FREE char *bytes = memory_resize(NULL, PIECE_BYTES);
    for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += PIECE_BYTES - TOKEN_SIZE) {
        ssize_t length = pread(fd, bytes, PIECE_BYTES, at);
        if (length <= 0)
            return;
        leaks_search(leaks, bytes, (size_t)length, place);
    }
}

/* What FILE holds, or as a link points to. It lies beneath the directory ROOT. */
static void search_file(struct leaks *leaks, int root, const struct file *file, const char *place)
{
    if (S_ISREG(file->status.st_mode)) {
        AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
        if (fd >= 0)
            search_content(leaks, fd, place);
    } else if (S_ISLNK(file->status.st_mode)) {
        char target[PATH_MAX];
        AUTO_FD int parent = files_open_parent(root, file->path);
        ssize_t length = readlinkat(parent, path_name(file->path), target, sizeof target);
        if (length > 0)
            leaks_search(leaks, target, (size_t)length, place);
    }
}

static void search(struct leaks *leaks, const struct file *file, struct arena *arena)
{
    AUTO_FD int root = open(ROOM_WORKDIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    leaks_search(leaks, file->path, strlen(file->path), "a name in the workdir");
    search_file(leaks, root, file, arena_printf(arena, ROOM_WORKDIR "%s", file->path));
}

static int search_tree(struct leaks *leaks, const char *path, const char *place, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    AUTO_FD int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", path);
    if (files_list(&files, &arena, root, "/", err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++) {
        leaks_search(leaks, files.items[i].path, strlen(files.items[i].path), place);
        search_file(leaks, root, &files.items[i], place);
    }
    return 0;
}

int workdir_search_kept(struct leaks *leaks, struct error *err)
{
    if (search_tree(leaks, PENDING, "the staged change", err) < 0)
        return -1;
    return search_tree(leaks, LEFT, "what the call left", err);
}

/* A directory counts only where nothing is beneath it, or its mode has changed. */
static void add(json_t *changed, const struct file_list *list, size_t index, bool always, struct arena *arena)
{
    const struct file *file = &list->items[index];
    bool is_directory = S_ISDIR(file->status.st_mode);
    if (always || !is_directory || index + 1 == list->count || !path_within(file[1].path, file->path))
        json_array_append_new(
            changed, text_json(arena_printf(arena, "%s%s", file->path + 1, is_directory ? "/" : "")));
}

int workdir_compare(json_t *changed, const struct file_list *before, struct leaks *leaks, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list after = {0};
    if (workdir_list(&after, &arena, err) < 0)
        return -1;
    for (size_t old = 0, new = 0; old < before->count || new < after.count;) {
        int order = old == before->count ? 1
                    : new == after.count ? -1
                                         : path_compare(before->items[old].path, after.items[new].path);
        if (order < 0) {
            add(changed, before, old, false, &arena);
        } else if (order > 0 || differs(&before->items[old].status, &after.items[new].status)) {
            add(changed, &after, new, order == 0, &arena);
            search(leaks, &after.items[new], &arena);
        }
        old += order <= 0;
        new += order >= 0;
    }
    return 0;
}
