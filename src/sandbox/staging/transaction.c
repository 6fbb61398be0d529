/* Commit, undo, redo and discard. */
#include "sandbox/staging/transaction.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "sandbox/staging/apply.h"
#include "sandbox/staging/conflicts.h"
#include "sandbox/staging/held.h"
#include "sandbox/staging/integrity.h"
#include "sandbox/staging/prune.h"
#include "sandbox/staging/repository.h"

enum {
    LOCK_TIMEOUT_MS = 30000,
    LOCK_STEP_MS = 5,
    NAMED_CONFLICTS = 8,
    ATTEMPTS = 3 /* if the host writes between the check and the renames */
};

struct direction {
    enum side to;
    enum stage_phase before, during, after;
    const char *verb, *since, *fix;
};

/* clang-format off */
static const struct direction committing = {
    SIDE_NEW, PHASE_PENDING, PHASE_COMMITTING, PHASE_COMMITTED,
    "commit", "the call began", "see the change with tooljail diff, and discard it or run the call again"};
static const struct direction undoing = {
    SIDE_OLD, PHASE_COMMITTED, PHASE_UNDOING, PHASE_UNDONE,
    "undo", "the commit", "undo the later changes first"};
static const struct direction redoing = {
    SIDE_NEW, PHASE_UNDONE, PHASE_COMMITTING, PHASE_COMMITTED,
    "redo", "the undo", "redo the earlier changes first, or undo the later ones"};
/* clang-format on */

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

/* Excludes commits from other state directories. Any tool can hold this lock too, so the wait is bounded. */
static int lock_workdir(const struct record *record, bool waits, struct error *err)
{
    AUTO_FD int workdir = transaction_open_workdir(record, err);
    for (int waited = 0; workdir >= 0 && flock(workdir, LOCK_EX | LOCK_NB) < 0; waited += LOCK_STEP_MS) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", record->workdir);
        if (!waits || waited >= LOCK_TIMEOUT_MS)
            return error_set(err, 0, "lock %s, which another process holds; lslocks names it",
                             record->workdir);
        usleep(LOCK_STEP_MS * 1000);
    }
    return fd_take(&workdir);
}

static void save_size(struct stage *stage)
{
    struct file_list files = {0};
    files_list(&files, &stage->record.arena, stage->directory, "/", ERROR_IGNORED);
    if (stage->record.changes.count)
        prune_save_size(stage, files_bytes(&files) + 1);
}

/* A rollback has renamed the workdir's files, and so changed their ctimes. That is no conflict. */
static int update_old_times(struct stage *stage, int workdir, struct error *err)
{
    struct record *record = &stage->record;
    clock_gettime(CLOCK_REALTIME, &record->checked);
    for (size_t i = 0; i < record->old_files.count; i++) {
        struct stat status;
        if (files_stat(workdir, record->old_files.items[i].path, &status) == 0)
            fingerprint_update_stat(&record->old_files.items[i], &record->arena, &status);
    }
    return stage_save_checked(stage, err);
}

/* The stage is in the phase `during`, and stays there only if the workdir is left half changed. */
static int apply_and_finish(const struct transaction *transaction, const struct direction *direction,
                            int workdir, const struct file_list *leaving, struct error *err)
{
    struct stage *stage = transaction->stage;
    struct error later;
    enum apply_result result = apply_side(stage, workdir, direction->to, leaving, transaction->writers, err);
    if (result == APPLY_DONE) {
        save_size(stage);
        if (stage_move(stage, transaction->store, direction->after, err) < 0)
            return -1;
        apply_detach_displaced_directories(stage, direction->to);
        return 0;
    }
    /* After a crash, anything may have happened since the check. */
    bool updates_times = leaving && direction == &committing;
    if (result == APPLY_REVERTED && (!updates_times || update_old_times(stage, workdir, &later) == 0) &&
        stage_move(stage, transaction->store, direction->before, &later) == 0)
        return error_advise(err, "the workdir is unchanged");
    return error_advise(err, "%s is part way; move aside what is in the way, and run tooljail changes",
                        stage->record.workdir);
}

int transaction_resume(const struct store *store, enum stage_phase phase, const char *id,
                       const struct writers *writers, bool waits, struct error *err)
{
    AUTO_STAGE struct stage stage;
    if (stage_open(&stage, store, phase, id, err) < 0)
        return stage.directory < 0 && err->code == ENOENT ? 0 : -1;
    const struct direction *direction = &undoing;
    if (phase == PHASE_COMMITTING)
        direction = stage.record.was_undone ? &redoing : &committing;
    AUTO_FD int present = transaction_open_workdir(&stage.record, err);
    if (present < 0)
        return 0;
    AUTO_FD int workdir = lock_workdir(&stage.record, waits, err);
    /* Another process, working in another directory beneath that workdir, may have finished it. */
    enum stage_phase now;
    if (workdir >= 0 && (store_find(&now, store, id, err) < 0 || now != phase))
        return 0;
    if (workdir >= 0) {
        if (direction == &committing || stage.record.was_undone)
            repository_skip_swaps(&stage, workdir, direction == &committing);
        apply_and_finish(&(struct transaction){&stage, store, writers, {0}}, direction, workdir, NULL, err);
    }
    if (stage.phase != phase)
        return 0;
    return error_context(err, "finish the %s of %s, which was cut off", direction->verb, id);
}

int transaction_resume_near(const struct store *store, const struct writers *writers, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct unfinished_list list = {0};
    if (store_list_unfinished(&list, &arena, store, err) < 0)
        return -1;
    for (size_t i = 0; i < list.count; i++)
        if (unfinished_is_near(&list.items[i], store->workdir) &&
            transaction_resume(store, list.items[i].phase, list.items[i].id, writers, true, err) < 0)
            return -1;
    return 0;
}

static int conflict_error(const struct string_list *conflicts, const char *what, const char *fix,
                          struct error *err)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < conflicts->count && i < NAMED_CONFLICTS; i++)
        buffer_printf(&names, "%s%.80s", i ? ", " : "",
                      conflicts->items[i][1] ? conflicts->items[i] + 1 : ".");
    if (conflicts->count > NAMED_CONFLICTS)
        buffer_printf(&names, " and %zu more", conflicts->count - NAMED_CONFLICTS);
    return error_set(err, 0, "%s: %s; the workdir is unchanged; %s", what, names.data, fix);
}

static int check_writers(struct transaction *transaction, int workdir, const struct file_list *leaving,
                         struct error *err)
{
    struct string_list *conflicts = &transaction->conflicts, unknown = {0};
    struct arena *arena = &transaction->stage->record.arena;
    for (size_t i = 0; i < leaving->count; i++) {
        enum writer writer = writers_find(transaction->writers, workdir, &leaving->items[i]);
        if (writer == WRITER_PRESENT)
            LIST_ADD(arena, conflicts, leaving->items[i].path);
        else if (writer == WRITER_UNKNOWN)
            LIST_ADD(arena, &unknown, leaving->items[i].path);
    }
    if (conflicts->count)
        return conflict_error(conflicts, "open for writing in another process",
                              "try again when that has closed it; fuser names the process", err);
    *conflicts = unknown;
    if (conflicts->count)
        return conflict_error(conflicts, "another user's, so there is no telling who is writing to it",
                              "make it yours, or use --mode write", err);
    return 0;
}

/* Adds to LEAVING what is to leave the workdir. */
static int check(struct transaction *transaction, const struct direction *direction, int workdir,
                 struct file_list *leaving, struct error *err)
{
    struct stage *stage = transaction->stage;
    struct record *record = &stage->record;
    struct string_list *conflicts = &transaction->conflicts;
    if (direction == &committing && repository_drop_refreshes(stage, workdir, err) < 0)
        return -1;
    repository_skip_swaps(stage, workdir, direction == &committing);
    repository_find_locked(conflicts, record, workdir);
    if (conflicts->count)
        return conflict_error(conflicts, "locked by git", "try again when git has ended", err);
    if (conflicts_find_leaving(conflicts, leaving, record, workdir, direction->to, err) < 0)
        return -1;
    if (conflicts->count)
        return conflict_error(conflicts, arena_printf(&record->arena, "changed since %s", direction->since),
                              direction->fix, err);
    PATH_SORT(*leaving);
    if (check_writers(transaction, workdir, leaving, err) < 0 || apply_prepare(stage, direction->to, err) < 0)
        return -1;
    if (direction != &committing && repository_add_objects(stage, workdir, direction->to, err) < 0)
        return error_advise(err, "nothing is taken back");
    if (integrity_check(stage, workdir, direction->to, conflicts, err) < 0)
        return error_advise(err, "the workdir is unchanged");
    return 0;
}

/* A running call may have a placeholder where a held file is to go. */
static void remove_placeholders(const struct record *record, int workdir, enum side to)
{
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        AUTO_FD int parent = swap->present[!to] ? -1 : files_open_parent(workdir, swap->path);
        if (parent >= 0)
            placeholder_remove(parent, path_name(swap->path));
    }
}

/*
 * From its first undo on, the old side is identified by its contents: undoing or redoing another change puts
 * the same file back with new times. The old side is in the slots, or for a redo in the workdir.
 */
static int save_old_contents(struct stage *stage, int workdir, enum side to, struct error *err)
{
    struct record *record = &stage->record;
    AUTO_HASHER struct hasher hasher = {.arena = &record->arena};
    struct fingerprint_list all = {0};
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        struct swap_tree tree = {.swap = swap, .root = workdir, .top = swap->path};
        if (to == SIDE_OLD)
            tree = (struct swap_tree){
                .swap = swap, .root = stage->directory, .top = stage_slot(&record->arena, to, i)};
        const char *kept = fingerprints_find(&record->old_files, swap->path);
        if (swap->is_skipped && kept)
            LIST_ADD(&record->arena, &all, (struct fingerprint){swap->path, kept});
        if (swap->is_skipped || !swap->present[SIDE_OLD])
            continue;
        if (files_list(&tree.files, &record->arena, tree.root, tree.top, err) < 0)
            return -1;
        for (size_t j = 0; j < tree.files.count; j++) {
            const struct file *file = &tree.files.items[j];
            struct fingerprint item = {.path = conflicts_path(&record->arena, &tree, file)};
            /* One that cannot be read can still be put back. */
            if (fingerprint_contents(&item.text, &hasher, tree.root, file, path_name(item.path), err) < 0)
                item.text = fingerprint_stat(&record->arena, &file->status);
            LIST_ADD(&record->arena, &all, item);
        }
    }
    PATH_SORT(all);
    record->old_files = all;
    return stage_save_undone(stage, err);
}

static int attempt(struct transaction *transaction, const struct direction *direction, int workdir,
                   struct error *err)
{
    struct stage *stage = transaction->stage;
    struct record *record = &stage->record;
    struct file_list leaving = {0};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (check(transaction, direction, workdir, &leaving, err) < 0)
        return -1;
    record->checked = now;
    if (direction == &committing && record->lacks_old_files && stage_save_checked(stage, err) < 0)
        return -1;
    if ((direction == &undoing || (direction == &redoing && record->lacks_old_files)) &&
        save_old_contents(stage, workdir, direction->to, err) < 0)
        return -1;
    remove_placeholders(record, workdir, direction->to);
    if (stage_move(stage, transaction->store, direction->during, err) < 0)
        return -1;
    return apply_and_finish(transaction, direction, workdir, &leaving, err);
}

static int lock_and_attempt(struct transaction *transaction, const struct direction *direction,
                            struct error *err)
{
    struct stage *stage = transaction->stage;
    if (stage->phase != direction->before)
        return error_set(err, 0, "it is %s, not %s; see tooljail changes", phase_names[stage->phase],
                         phase_names[direction->before]);
    if (transaction_resume_near(transaction->store, transaction->writers, err) < 0)
        return -1;
    AUTO_FD int workdir = lock_workdir(&stage->record, true, err);
    for (int tries = 1; workdir >= 0; tries++) {
        if (attempt(transaction, direction, workdir, err) == 0)
            return 0;
        if (err->code != EAGAIN || stage->phase != direction->before || tries == ATTEMPTS)
            break;
    }
    return -1;
}

static int transact(struct transaction *transaction, const struct direction *direction, struct error *err)
{
    if (transaction->stage->phase == direction->after || lock_and_attempt(transaction, direction, err) == 0)
        return 0;
    return error_context(err, "cannot %s %s", direction->verb, transaction->stage->name);
}

int transaction_commit(struct transaction *transaction, struct error *err)
{
    if (transact(transaction, &committing, err) < 0)
        return -1;
    /* A held change may be waiting for this one. If this fails, the next call in the workdir does it. */
    held_apply_marks(transaction->store, ERROR_IGNORED);
    return 0;
}

int transaction_undo(struct transaction *transaction, struct error *err)
{
    return transact(transaction, &undoing, err);
}

int transaction_redo(struct transaction *transaction, struct error *err)
{
    return transact(transaction, &redoing, err);
}

int transaction_discard(struct transaction *transaction, struct error *err)
{
    struct stage *stage = transaction->stage;
    if (stage->phase != PHASE_PENDING && stage->phase != PHASE_DISCARDED)
        return error_set(err, 0, "cannot discard %s: it is %s, not pending; see tooljail changes",
                         stage->name, phase_names[stage->phase]);
    if (stage->phase == PHASE_PENDING && stage_move(stage, transaction->store, PHASE_DISCARDED, err) < 0) {
        bool is_full = stage->phase == PHASE_PENDING && (err->code == ENOSPC || err->code == EDQUOT);
        if (!is_full || prune_remove(transaction->store, PHASE_PENDING, stage->name, err) < 0)
            return -1;
        stage->phase = PHASE_DISCARDED;
    }
    held_apply_marks(transaction->store, ERROR_IGNORED); /* as after a commit */
    return files_remove(stage->directory, slot_directories[SIDE_NEW], err);
}
