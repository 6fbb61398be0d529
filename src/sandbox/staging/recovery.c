/* Finishes what a crash has interrupted. */
#include "sandbox/staging/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "sandbox/staging/dac_override.h"
#include "sandbox/staging/transaction.h"

static void list_unfinished(struct unfinished_list *out, struct arena *arena, const char *state)
{
    AUTO_STORE struct store store = store_peek(state);
    if (store.directory >= 0)
        store_list_unfinished(out, arena, &store, ERROR_IGNORED);
}

/* A stage that cannot be finished now is left, and is an error only for work near its own workdir. */
static int finish_unlocked(const struct unfinished_list *list, struct writers *writers, const char *state,
                           struct error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].workdir)
            writers_prepare(writers, list->items[i].workdir);
    if (dac_override_acquire(err) < 0)
        return -1;
    for (size_t i = 0; i < list->count; i++) {
        const struct unfinished *item = &list->items[i];
        AUTO_STORE struct store store = STORE_CLOSED;
        if (item->workdir && store_open_with(&store, state, item->workdir, false, ERROR_IGNORED) == 0)
            transaction_resume(&store, item->phase, item->id, writers, false, ERROR_IGNORED);
    }
    return 0;
}

int recovery_open_store(struct store *out, struct writers *writers, const char *state, const char *id,
                        struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_STORE struct store unlocked = store_peek(state);
    struct unfinished_list list = {0};
    const char *workdir = NULL;
    enum stage_phase phase;
    /* The stage can change phase between the two lookups. */
    for (int tries = 0; id && !workdir && tries < 3 && store_find(&phase, &unlocked, id, ERROR_IGNORED) == 0;
         tries++)
        workdir = store_workdir_of(&arena, &unlocked, phase, id);
    if (workdir)
        writers_prepare(writers, workdir);
    list_unfinished(&list, &arena, state);
    if (finish_unlocked(&list, writers, state, err) < 0 || store_open(out, state, workdir, err) < 0)
        return -1;
    if (workdir)
        transaction_resume_near(out, writers, ERROR_IGNORED);
    return 0;
}

int recovery_find_stage(struct stage *out, const struct store *store, const char *id, struct error *err)
{
    if (stage_find(out, store, id, err) < 0)
        return -1;
    if (!store->workdir)
        return error_set(err, 0, "the call %s has ended only just now; try again", id);
    return 0;
}

static int finish_for(const struct unfinished_list *list, const char *state, const char *given,
                      struct error *err)
{
    AUTO_WRITERS struct writers writers = {0};
    AUTO_STORE struct store store = STORE_CLOSED;
    char workdir[PATH_MAX];
    bool is_known = realpath(given, workdir), is_near = false;
    if (finish_unlocked(list, &writers, state, err) < 0)
        return -1;
    for (size_t i = 0; i < list->count && is_known; i++)
        is_near |= unfinished_is_near(&list->items[i], workdir);
    if (!is_near)
        return 0;
    return store_open(&store, state, workdir, err) < 0 ? -1 : transaction_resume_near(&store, &writers, err);
}

int recovery_finish(const char *state, const char *workdir, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct unfinished_list list = {0};
    AUTO_FD int reading = -1, writing = -1;
    list_unfinished(&list, &arena, state);
    if (!list.count)
        return 0;
    if (fd_pipe(&reading, &writing) < 0)
        return error_set(err, errno, "pipe");
    /* Not process_fork: the child should finish the commit even if the caller is killed. */
    pid_t child = fork();
    if (child == 0) {
        if (finish_for(&list, state, workdir, err) == 0)
            _exit(0);
        fd_write_all(writing, err, sizeof *err);
        _exit(1);
    }
    fd_close(&writing);
    int status = child < 0 ? -1 : process_wait(child);
    if (status < 0)
        return error_set(err, errno, "finish a commit that was cut off");
    if (status != 0 && read(reading, err, sizeof *err) != sizeof *err)
        error_format(err, 0, "the process that finishes a commit was killed; run tooljail changes");
    return status == 0 ? 0 : -1;
}
