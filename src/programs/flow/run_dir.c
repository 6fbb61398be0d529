/* A run's directory: its locks, and the files in it. */
#include "programs/flow/run_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "programs/flow/ledger_run.h"
#include "sandbox/plan/host.h"

enum {
    SHORT_WAIT_MS = 1000
};

int run_dir_enter(struct run_dir *out, struct arena *arena, const char *ledger, const char *id,
                  struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(ledger, real))
        return error_set(err, errno, "find the ledger %s", ledger);
    out->ledger = arena_copy(arena, real);
    out->path = arena_printf(arena, "%s.runs/%s", real, id);
    if (host_make_directories(out->path, err) < 0)
        return -1;
    if (chdir(out->path) < 0 || (out->process_lock = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set(err, errno, "enter %s", out->path);
    return 0;
}

int run_dir_lock(struct run_dir *run_dir, const char *id, struct error *err)
{
    struct flock whole = {.l_type = F_WRLCK};
    run_dir->owner_lock = open("owner", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (run_dir->owner_lock >= 0 && fcntl(run_dir->owner_lock, F_SETLK, &whole) == 0)
        return 0;
    if (run_dir->owner_lock < 0 || errno != EAGAIN)
        return error_set(err, errno, "lock %s/owner", run_dir->path);
    fcntl(run_dir->owner_lock, F_GETLK, &whole);
    error_format(err, 0, "the run '%s' is running, in process %d; try again when it has stopped", id,
                 whole.l_pid);
    err->code = EBUSY;
    return -1;
}

int run_dir_await_previous_owner(struct run_dir *run_dir, void (*print)(const char *format, ...),
                                 struct error *err)
{
    for (int waited_ms = 0;
         flock(run_dir->process_lock, LOCK_EX | (waited_ms > SHORT_WAIT_MS ? 0 : LOCK_NB)) < 0; waited_ms++) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", run_dir->path);
        if (waited_ms == SHORT_WAIT_MS)
            print("waiting for the calls that were in flight when the run was killed");
        usleep(1000);
    }
    return 0;
}

const char *run_dir_socket_path(struct run_dir *run_dir, struct arena *arena, const char *name,
                                struct error *err)
{
    const char *path = path_join(arena, run_dir->path, name);
    if (strlen(path) < sizeof((struct sockaddr_un){0}).sun_path)
        return path;
    if (!*run_dir->short_link) {
        snprintf(run_dir->short_link, sizeof run_dir->short_link, "/tmp/tooljail-%08x%08x", arc4random(),
                 arc4random());
        if (symlink(run_dir->path, run_dir->short_link) < 0) {
            error_format(err, errno, "%s is too long for a socket, and a link to it failed", path);
            *run_dir->short_link = '\0';
            return NULL;
        }
    }
    return path_join(arena, run_dir->short_link, name);
}

void run_dir_list_private(struct string_list *out, const struct run_dir *run_dir, struct arena *arena)
{
    static const char *const endings[] = {"", "-wal", "-shm", "-journal", ".runs", ".key"};
    for (size_t i = 0; i < COUNT(endings); i++)
        LIST_ADD(arena, out, arena_printf(arena, "%s%s", run_dir->ledger, endings[i]));
}

void run_dir_close(struct run_dir *run_dir)
{
    if (*run_dir->short_link)
        unlink(run_dir->short_link);
    fd_close(&run_dir->process_lock);
    fd_close(&run_dir->owner_lock);
}

/* LEDGER.runs/ID/RUN.STEP.request, where ID is the run that RUN is, or descends from. */
static const char *request_path(struct arena *arena, const char *ledger, const json_t *record)
{
    const char *run = member_text(record, "run");
    return arena_printf(arena, "%s.runs/%s/%s.%" PRIu64 ".request", ledger, ledger_run_root(arena, run), run,
                        member_count(record, "step"));
}

int pending_request_save(const char *ledger, const json_t *record, const json_t *whole, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = request_path(&arena, ledger, record);
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0 || text_write_json_line(file, whole) < 0)
        return error_set(err, errno, "write %s", path);
    return 0;
}

json_t *pending_request_load(const char *ledger, const json_t *record)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int file = open(request_path(&arena, ledger, record), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return file < 0 ? NULL : text_read_json_file(file);
}

void pending_request_remove(const char *ledger, const json_t *record)
{
    AUTO_ARENA struct arena arena = {0};
    unlink(request_path(&arena, ledger, record));
}
