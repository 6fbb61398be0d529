/* Commit, undo and discard. */
#include "stage/transaction.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/placeholder.h"
#include "stage/conflicts.h"
#include "stage/exchange.h"
#include "stage/held.h"
#include "stage/owner.h"

enum {
    LOCK_PATIENCE_MS = 30000,
    LOCK_STEP_MS = 5,
    NAMED_CONFLICTS = 8
};

/* By the side that is put in place. */
static const struct {
    enum phase before, during, after;
    const char *verb, *since, *remedy;
} directions[] = {
    [SIDE_NEW] = {PHASE_PENDING, PHASE_COMMITTING, PHASE_COMMITTED, "commit", "the call began",
                  "see the change with tooljail diff, and discard it or run the call again"},
    [SIDE_OLD] = {PHASE_COMMITTED, PHASE_UNDOING, PHASE_UNDONE, "undo", "the commit",
                  "undo the later changes first"},
};

int transaction_open_workdir(const struct record *record, struct error *err)
{
    AUTO_FD int workdir = fd_open(AT_FDCWD, record->workdir, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    struct stat status;
    if (workdir < 0 || fstat(workdir, &status) < 0)
        return error_set(err, errno, "its workdir %s", record->workdir);
    if (status.st_ino != record->workdir_inode)
        return error_set(err, 0,
                         "its workdir %s has been replaced by another directory; put the original back, or "
                         "drop the change with tooljail discard",
                         record->workdir);
    return fd_take(&workdir);
}

/* For commits from other state directories. Any tool can hold this lock too, so the wait has an end. */
static int lock_workdir(const struct record *record, struct error *err)
{
    AUTO_FD int workdir = transaction_open_workdir(record, err);
    for (int waited = 0; workdir >= 0 && flock(workdir, LOCK_EX | LOCK_NB) < 0; waited += LOCK_STEP_MS) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", record->workdir);
        if (waited >= LOCK_PATIENCE_MS)
            return error_set(err, 0, "lock %s, which another process holds; lslocks names it",
                             record->workdir);
        usleep(LOCK_STEP_MS * 1000);
    }
    return fd_take(&workdir);
}

static void note_size(struct stage *stage)
{
    struct file_list files = {0};
    struct error ignored;
    files_list(&files, &stage->record.arena, stage->directory, "/", &ignored);
    if (stage->record.changes.count)
        stage_note_size(stage, files_bytes(&files) + 1);
}

/* The stage is in the direction's middle phase, and stays there only if the workdir is left part way. */
static int carry_out(struct stage *stage, const struct store *store, int workdir, enum side to, bool resumed,
                     struct error *err)
{
    struct error later;
    enum exchange_end end = exchange_run(stage, workdir, to, resumed, err);
    if (end == EXCHANGE_DONE) {
        note_size(stage);
        return stage_move(stage, store, directions[to].after, err);
    }
    /* After a crash, anything may have happened since the check. */
    if (!resumed)
        clock_gettime(CLOCK_REALTIME, &stage->record.checked);
    if (end == EXCHANGE_REVERTED && stage_note_checked(stage, &later) == 0 &&
        stage_move(stage, store, directions[to].before, &later) == 0)
        return error_advise(err, "the workdir is unchanged");
    return error_advise(err, "%s is part way; move aside what is in the way, and run tooljail changes",
                        stage->record.workdir);
}

/* One that cannot be finished now waits, and is an error only for work in or around its own workdir. */
static int resume(const struct store *store, enum side to, const char *id, const char *near,
                  struct error *err)
{
    AUTO_STAGE struct stage stage;
    if (stage_open(&stage, store, directions[to].during, id, err) < 0)
        return -1;
    const char *path = stage.record.workdir;
    AUTO_FD int present = transaction_open_workdir(&stage.record, err);
    AUTO_FD int workdir = present < 0 ? -1 : lock_workdir(&stage.record, err);
    if (workdir >= 0)
        carry_out(&stage, store, workdir, to, true, err);
    if (stage.phase != directions[to].during || present < 0 || !near ||
        !(path_within(near, path) || path_within(path, near)))
        return 0;
    return error_context(err, "finish the %s of %s, which was cut off", directions[to].verb, id);
}

static int resume_all(const struct store *store, const char *near, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    for (enum side to = SIDE_OLD; to <= SIDE_NEW; to++) {
        struct string_list ids = {0};
        if (store_names(&ids, &arena, store, directions[to].during, err) < 0)
            return -1;
        for (size_t i = 0; i < ids.count; i++)
            if (resume(store, to, ids.items[i], near, err) < 0)
                return -1;
    }
    return 0;
}

static int explain_conflicts(const struct string_list *conflicts, enum side to, struct error *err)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < conflicts->count && i < NAMED_CONFLICTS; i++)
        buffer_printf(&names, "%s%.80s", i ? ", " : "",
                      conflicts->items[i][1] ? conflicts->items[i] + 1 : ".");
    if (conflicts->count > NAMED_CONFLICTS)
        buffer_printf(&names, " and %zu more", conflicts->count - NAMED_CONFLICTS);
    return error_set(err, 0, "changed since %s: %s; the workdir is unchanged; %s", directions[to].since,
                     names.data, directions[to].remedy);
}

/* A call that is running may have one where a held file is to go. */
static void remove_placeholders(const struct record *record, int workdir)
{
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        AUTO_FD int parent = swap->present[SIDE_OLD] ? -1 : files_open_parent(workdir, swap->path);
        if (parent >= 0)
            placeholder_remove(parent, path_name(swap->path));
    }
}

/* A held change may follow a staged one. What fails here is done by the next call in its workdir. */
static void settle_followers(const struct store *store)
{
    struct error ignored;
    held_settle(store, &ignored);
}

static int attempt(struct stage *stage, const struct store *store, enum side to,
                   struct string_list *conflicts, struct error *err)
{
    struct timespec now;
    if (stage->phase != directions[to].before)
        return error_set(err, 0, "it is %s, not %s; see tooljail changes", phase_names[stage->phase],
                         phase_names[directions[to].before]);
    if (resume_all(store, stage->record.workdir, err) < 0)
        return -1;
    AUTO_FD int workdir = lock_workdir(&stage->record, err);
    clock_gettime(CLOCK_REALTIME, &now);
    if (workdir < 0 || conflicts_find(conflicts, &stage->record, workdir, to, err) < 0)
        return -1;
    if (conflicts->count)
        return explain_conflicts(conflicts, to, err);
    if (to == SIDE_NEW)
        remove_placeholders(&stage->record, workdir);
    stage->record.checked = now;
    if (stage_note_checked(stage, err) < 0 || stage_move(stage, store, directions[to].during, err) < 0)
        return -1;
    return carry_out(stage, store, workdir, to, false, err);
}

static int transact(struct stage *stage, const struct store *store, enum side to,
                    struct string_list *conflicts, struct error *err)
{
    if (stage->phase == directions[to].after || attempt(stage, store, to, conflicts, err) == 0)
        return 0;
    return error_context(err, "cannot %s %s", directions[to].verb, stage->name);
}

int transaction_commit(struct stage *stage, const struct store *store, struct string_list *conflicts,
                       struct error *err)
{
    if (transact(stage, store, SIDE_NEW, conflicts, err) < 0)
        return -1;
    settle_followers(store);
    return 0;
}

int transaction_undo(struct stage *stage, const struct store *store, struct string_list *conflicts,
                     struct error *err)
{
    return transact(stage, store, SIDE_OLD, conflicts, err);
}

int transaction_discard(struct stage *stage, const struct store *store, struct string_list *conflicts,
                        struct error *err)
{
    (void)conflicts;
    if (stage->phase != PHASE_PENDING && stage->phase != PHASE_DISCARDED)
        return error_set(err, 0, "cannot discard %s: it is %s, not pending; see tooljail changes",
                         stage->name, phase_names[stage->phase]);
    if (stage->phase == PHASE_PENDING && stage_move(stage, store, PHASE_DISCARDED, err) < 0)
        return -1;
    settle_followers(store);
    return files_remove(stage->directory, slot_directories[SIDE_NEW], err);
}

int transaction_open_store(struct store *out, const char *state, struct error *err)
{
    return store_open(out, state, err) < 0 ? -1 : resume_all(out, NULL, err);
}

int transaction_recover(const char *state, const char *workdir, struct error *err)
{
    int ends[2], status;
    if (!store_is_busy(state))
        return 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "pipe");
    AUTO_FD int reading = ends[0], writing = ends[1];
    pid_t child = fork();
    if (child == 0) {
        struct store store;
        if (owner_become(err) == 0 && store_open(&store, state, err) == 0 &&
            resume_all(&store, realpath(workdir, NULL), err) == 0)
            _exit(0);
        fd_write_all(writing, err, sizeof *err);
        _exit(1);
    }
    fd_close(&writing);
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_set(err, errno, "finish a commit that was cut off");
    if (status != 0 && read(reading, err, sizeof *err) != sizeof *err)
        error_format(err, 0, "the process that finishes a commit was killed; run tooljail changes");
    return status == 0 ? 0 : -1;
}
