/* Where the files that a call left are kept. */
#include "sandbox/staging/leftover_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/plan/host.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/copy.h"

#define LINKS ".links"

enum {
    DAY_MS = 24 * 3600 * 1000
};

/* As in 2026-01-05, so that names sort by age. */
static const char *format_day(char out[TIMESTAMP_SIZE], uint64_t unix_ms)
{
    clock_format(out, unix_ms);
    out[strcspn(out, "T")] = '\0';
    return out;
}

/* Another call may be removing the same day. Then this may fail, and the day goes all the same. */
static void remove_expired(int top)
{
    char oldest[TIMESTAMP_SIZE];
    format_day(oldest, clock_unix_ms() - (uint64_t)LEFTOVER_KEEP_DAYS * DAY_MS);
    AUTO_DIR DIR *days = fd_open_directory(top, ".");
    for (const struct dirent *day; days && (day = fd_next_entry(days));)
        if (strlen(day->d_name) == strlen(oldest) && strcmp(day->d_name, oldest) < 0)
            files_remove(top, day->d_name, ERROR_IGNORED);
}

static int make_store(struct leftover_store *store)
{
    char today[TIMESTAMP_SIZE];
    struct error err;
    struct stat status;
    if (host_make_directories(store->state, &err) < 0)
        return error_errno(err.code);
    AUTO_FD int state = open(store->state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int top = state < 0 ? -1 : files_ensure_directory(state, "left", 0700);
    if (top < 0 || fstat(top, &status) < 0)
        return -1;
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_errno(EPERM);
    remove_expired(top);
    AUTO_FD int day = files_ensure_directory(top, format_day(today, clock_unix_ms()), 0700);
    store->directory = day < 0 ? -1 : files_ensure_directory(day, store->id, 0700);
    if (store->directory < 0)
        return -1;
    store->path = arena_printf(&store->arena, "%s/left/%s/%s", store->state, today, store->id);
    return 0;
}

int leftover_store_open_parent(struct leftover_store *store, const char *path)
{
    if (store->directory < 0 && make_store(store) < 0)
        return -1;
    return files_ensure_parents(store->directory, path, 0700);
}

static int copy_link(int from, int to, const char *name)
{
    char target[PATH_MAX] = "";
    return readlinkat(from, name, target, sizeof target - 1) < 0 ? -1 : symlinkat(target, to, name);
}

static int copy_file(int from, int to, const char *name, const struct stat *status)
{
    AUTO_FD int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_FD int copy = source < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return -1;
    if (content_copy_bytes(source, copy, status->st_size) == 0)
        return copy_mode_and_times(copy, status);
    /* A partial copy would pass for the whole. */
    int code = errno;
    unlinkat(to, name, 0);
    return error_errno(code);
}

int leftover_store_copy(struct leftover_store *store, int from, int to, const char *name,
                        const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return copy_link(from, to, name);
    if (status->st_nlink < 2)
        return copy_file(from, to, name, status);
    /* Hard links stay links, or one file with many names could fill the disk. */
    char inode[32];
    snprintf(inode, sizeof inode, "%ju", (uintmax_t)status->st_ino);
    if (store->links < 0)
        store->links = files_ensure_directory(store->directory, LINKS, 0700);
    if (store->links < 0)
        return -1;
    if (linkat(store->links, inode, to, name, 0) == 0)
        return 0;
    if (errno != ENOENT || copy_file(from, to, name, status) < 0)
        return -1;
    return linkat(to, name, store->links, inode, 0);
}

void leftover_store_close(struct leftover_store *store)
{
    if (store->links >= 0)
        files_remove(store->directory, LINKS, ERROR_IGNORED);
    fd_close(&store->links);
    fd_close(&store->directory);
    arena_free(&store->arena);
}
