/* SQLite databases that a staged tool has only read. */
#include "sandbox/staging/databases.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"

enum {
    MAX_DATABASES = 100,
    CHECKPOINT_LOCK = 121, /* the byte of NAME-shm, in SQLite's "WAL-mode File Format" */
    LOCK_TRIES = 1000,
    LOCK_STEP_US = 1000
};

const char *databases_strip_suffix(struct arena *arena, const char *path, const char *suffix)
{
    size_t length = strlen(path);
    if (length <= strlen(suffix) || strcmp(path + length - strlen(suffix), suffix) != 0)
        return NULL;
    return arena_copy_n(arena, path, length - strlen(suffix));
}

int databases_pause_checkpoints(int workdir, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct file shared = {.path = arena_printf(&arena, "%s-shm", path)};
    if (files_stat(workdir, shared.path, &shared.status) < 0 || !S_ISREG(shared.status.st_mode))
        return -1;
    AUTO_FD int fd = files_open(workdir, shared.path, O_RDONLY);
    struct flock range = {.l_type = F_RDLCK, .l_start = CHECKPOINT_LOCK, .l_len = 1};
    for (int tries = 1; fcntl(fd, F_OFD_SETLK, &range) < 0; tries++) {
        if (errno != EAGAIN || tries == LOCK_TRIES)
            return -1;
        usleep(LOCK_STEP_US);
    }
    return fd_take(&fd);
}

static bool is_unwritten(const struct stat *before, const struct stat *now)
{
    return before->st_ino == now->st_ino && before->st_mode == now->st_mode &&
           before->st_size == now->st_size && files_same_time(before->st_mtim, now->st_mtim);
}

/* All zeros if the layer lacks it, as it does while the tool has only opened it for reading. */
static struct stat status_in(int layer, const char *path)
{
    struct stat status;
    if (files_stat(layer, path, &status) < 0)
        return (struct stat){0};
    return status;
}

void databases_note_opened(struct databases *databases, int layer, const char *path)
{
    if (databases->count == MAX_DATABASES || LIST_FIND(*databases, path))
        return;
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int log = files_open(layer, arena_printf(&arena, "%s-wal", path), O_PATH);
    struct database database = {.status = status_in(layer, path)};
    if (log < 0 || fstat(log, &database.log_status) < 0)
        return;
    database.path = arena_copy(&databases->arena, path);
    database.log = fd_take(&log);
    LIST_ADD(&databases->arena, databases, database);
    files_await_clock(database.log_status.st_mtim);
    files_await_clock(database.status.st_mtim);
}

void databases_note_closed(struct databases *databases, int layer, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct database *database = LIST_FIND(*databases, path);
    /* SQLite removes NAME-shm first. Any other removal of the log is the tool's own change. */
    if (!database || database->is_closed ||
        S_ISREG(status_in(layer, arena_printf(&arena, "%s-shm", path)).st_mode))
        return;
    database->is_closed = true;
    database->status = status_in(layer, path);
    files_await_clock(database->status.st_mtim);
}

bool databases_was_only_read(const struct database *database, int layer)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat first_log, status = status_in(layer, database->path),
                           log = status_in(layer, arena_printf(&arena, "%s-wal", database->path));
    if (fstat(database->log, &first_log) < 0 || !is_unwritten(&database->log_status, &first_log) ||
        !is_unwritten(&database->status, &status))
        return false;
    /* A whiteout, or the log of a later connection that wrote nothing. */
    if (database->is_closed)
        return log.st_size == 0;
    return is_unwritten(&database->log_status, &log);
}

void databases_free(struct databases *databases)
{
    for (size_t i = 0; i < databases->count; i++)
        fd_close(&databases->items[i].log);
    arena_free(&databases->arena);
    *databases = (struct databases){0};
}
