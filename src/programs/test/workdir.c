/* What a run has done to the test host's workdir. */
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

#define PENDING TEST_HOST_STATE "/tooljail/changes/pending"
#define LEFT TEST_HOST_STATE "/tooljail/left"

enum {
    PIECE_BYTES = 64 << 10
};

int workdir_list(struct file_list *out, struct arena *arena, struct error *err)
{
    AUTO_FD int root = open(TEST_HOST_WORKDIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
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

/* Searches the whole file but for its holes, of which a tool can make terabytes. */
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

/* Searches the path of FILE, which lies beneath ROOT, and its contents or link target. */
static void search_file(struct leaks *leaks, int root, const struct file *file, const char *name_place,
                        const char *place)
{
    leaks_search(leaks, file->path, strlen(file->path), name_place);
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

static int search_tree(struct leaks *leaks, const char *path, const char *place, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    AUTO_FD int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", path);
    if (files_list(&files, &arena, root, "/", err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++)
        search_file(leaks, root, &files.items[i], place, place);
    return 0;
}

int workdir_search_kept(struct leaks *leaks, struct error *err)
{
    if (search_tree(leaks, PENDING, "the staged change", err) < 0)
        return -1;
    return search_tree(leaks, LEFT, "what the call left", err);
}

/* A directory counts only where nothing is beneath it, or its mode has changed. */
static void add_first(json_t *changed, const struct file_list *list, bool always, struct arena *arena)
{
    const struct file *file = list->items;
    bool is_directory = S_ISDIR(file->status.st_mode);
    if (always || !is_directory || list->count == 1 || !path_within(file[1].path, file->path))
        json_array_append_new(
            changed, text_json(arena_printf(arena, "%s%s", file->path + 1, is_directory ? "/" : "")));
}

int workdir_compare(json_t *changed, struct file_list before, struct leaks *leaks, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list after = {0};
    if (workdir_list(&after, &arena, err) < 0)
        return -1;
    AUTO_FD int root = open(TEST_HOST_WORKDIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    while (before.count || after.count) {
        int order = files_compare_first(&before, &after);
        if (order < 0) {
            add_first(changed, &before, false, &arena);
        } else if (order > 0 || differs(&before.items[0].status, &after.items[0].status)) {
            add_first(changed, &after, order == 0, &arena);
            search_file(leaks, root, after.items, "a name in the workdir",
                        arena_printf(&arena, TEST_HOST_WORKDIR "%s", after.items[0].path));
        }
        if (order <= 0)
            files_skip_first(&before);
        if (order >= 0)
            files_skip_first(&after);
    }
    return 0;
}
