/* Turns a dead tool's edits, and what is held already, into one pending change. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "sandbox/init/protocol.h"
#include "sandbox/review/copies.h"
#include "sandbox/staging/compare.h"
#include "sandbox/staging/conflicts.h"
#include "sandbox/staging/dac_override.h"
#include "sandbox/staging/layer.h"
#include "sandbox/staging/prune.h"

struct holder {
    struct review *review;
    const struct review_call *call;
    struct arena *arena;
    struct held_list held; /* as they are now, which a concurrent call may have changed */
    struct stage stage;
    int layer; /* in the stage: the new side, but only at and beneath `tops` */
    struct string_list tops;
    struct copier copier;
};

static bool is_edited(const struct holder *holder, const char *path)
{
    for (size_t i = 0; i < holder->review->edits.count; i++)
        if (path_within(path, holder->review->edits.items[i].path) ||
            path_within(holder->review->edits.items[i].path, path))
            return true;
    return false;
}

/* Whether each file on the new side of INNER is on that of OUTER too. */
static bool has_all_files(const struct record *outer, const struct record *inner)
{
    size_t found = 0;
    for (size_t i = 0; i < outer->fingerprints.count && found < inner->fingerprints.count; i++) {
        const struct fingerprint *a = &outer->fingerprints.items[i], *b = &inner->fingerprints.items[found];
        if (strcmp(a->path, b->path) == 0 && strcmp(a->text, b->text) == 0)
            found++;
    }
    return found == inner->fingerprints.count;
}

/* Whether HELD has something that the new change may lack, and that this tool never saw. */
static bool must_stay(const struct holder *holder, const struct held *held)
{
    const struct record *record = &held->stage.record;
    bool was_seen = string_list_has(&holder->review->seen, held->stage.name);
    for (size_t i = 0; i < record->swaps.count; i++) {
        if (held->fits[i] == HELD_STALE)
            return true;
        const struct swap *swap = &record->swaps.items[i];
        if (!was_seen && !swap->present[SIDE_NEW] && is_edited(holder, swap->path))
            return true;
    }
    return !was_seen && !has_all_files(&holder->stage.record, record);
}

static int carry_over(struct holder *holder, const struct held *held, struct error *err)
{
    const struct record *record = &held->stage.record;
    for (size_t i = 0; i < record->swaps.count; i++) {
        const char *path = record->swaps.items[i].path;
        if (held->fits[i] != HELD_FITS)
            continue;
        if (copy_replace(&holder->copier, held->stage.directory, held_source(holder->arena, held, i),
                         holder->layer, path, -1, err) < 0)
            return -1;
        LIST_ADD(holder->arena, &holder->tops, path);
    }
    return 0;
}

/* A swap needs its parent in the workdir, so it starts at EDIT's first directory that the host lacks. */
static const char *top_of(const struct holder *holder, const struct edit *edit)
{
    const char *name = review_inner(holder->review, edit->copy->path);
    for (const char *end = edit->path + strlen(name); *end; end = strchrnul(end + 1, '/')) {
        const char *above = arena_copy_n(holder->arena, edit->path, (size_t)(end - edit->path));
        struct stat status;
        if (files_stat(holder->review->host, above, &status) < 0 || !S_ISDIR(status.st_mode) ||
            placeholder_is(holder->review->host, above + 1))
            return above;
    }
    return edit->path;
}

static int fill_layer(struct holder *holder, struct error *err)
{
    int tree = holder->review->tree;
    if (mkdirat(holder->stage.directory, OVERLAY_UPPER, 0700) < 0 ||
        (holder->layer = files_open(holder->stage.directory, "/" OVERLAY_UPPER, O_PATH)) < 0)
        return error_set(err, errno, "make a layer in the state directory");
    for (size_t i = 0; i < holder->held.count; i++)
        if (carry_over(holder, &holder->held.items[i], err) < 0)
            return -1;
    for (size_t i = 0; i < holder->review->edits.count; i++) {
        const struct edit *edit = &holder->review->edits.items[i];
        if (copy_replace(&holder->copier, tree, edit->removes ? NULL : edit->path, holder->layer, edit->path,
                         tree, err) < 0)
            return -1;
        LIST_ADD(holder->arena, &holder->tops, edit->removes ? edit->path : top_of(holder, edit));
    }
    return 0;
}

static int fill_record(struct holder *holder, struct error *err)
{
    const struct review *review = holder->review;
    struct record *record = &holder->stage.record;
    struct stat status;
    if (fstat(review->host, &status) < 0)
        return error_set(err, errno, "%s", review->plan->workdir);
    record->workdir = review->plan->workdir;
    record->workdir_inode = status.st_ino;
    record->command = holder->call->command;
    holder->stage.window = review->window;
    PATH_SORT(holder->tops);
    const char *last = NULL;
    for (size_t i = 0; i < holder->tops.count; i++) {
        if (last && path_within(holder->tops.items[i], last))
            continue;
        last = holder->tops.items[i];
        if (compare_add_swaps(&holder->stage, review->host, holder->layer, last, err) < 0)
            return -1;
    }
    PATH_SORT(record->changes);
    return 0;
}

/* As after git has written the same files again. */
static bool is_held_already(const struct holder *holder)
{
    if (holder->held.count != 1)
        return !holder->held.count && !holder->stage.record.swaps.count;
    const struct record *old = &holder->held.items[0].stage.record, *new = &holder->stage.record;
    if (old->swaps.count != new->swaps.count || old->fingerprints.count != new->fingerprints.count)
        return false;
    for (size_t i = 0; i < old->swaps.count; i++)
        if (holder->held.items[0].fits[i] != HELD_FITS ||
            strcmp(old->swaps.items[i].path, new->swaps.items[i].path) != 0)
            return false;
    return has_all_files(new, old);
}

static void add_caveats(struct buffer *message, struct holder *holder)
{
    const struct review *review = holder->review;
    struct string_list conflicts = {0};
    conflicts_find(&conflicts, &holder->stage.record, review->host, SIDE_NEW, ERROR_IGNORED);
    if (conflicts.count && !holder->call->after)
        buffer_printf(message, "; the host changed %s during the call, so it cannot be committed",
                      conflicts.items[0] + 1);
    if (holder->call->after)
        buffer_printf(message, "; it follows the staged change %s, and goes if that is discarded",
                      holder->call->after);
    for (size_t i = 0; i < holder->held.count; i++)
        if (must_stay(holder, &holder->held.items[i]))
            buffer_printf(message, "; %s has other versions of some files, and stays pending too",
                          holder->held.items[i].stage.name);
    for (size_t i = 0; i < review->copies.count; i++)
        if (review->copies.items[i]->view == VIEW_EMULATED)
            buffer_printf(message,
                          "; %s is a directory on one side only, so until the commit it cannot be entered, "
                          "run, or followed as a link",
                          review_inner(review, review->copies.items[i]->path) + 1);
}

static void report_held(struct holder *holder)
{
    const struct record *record = &holder->stage.record;
    AUTO_BUFFER struct buffer message = {0};
    struct string_list paths = {0};
    for (size_t i = 0; i < record->changes.count; i++)
        LIST_ADD(holder->arena, &paths, review_absolute(holder->review, record->changes.items[i].path));
    if (!paths.count)
        return;
    buffer_printf(&message, "the change to %s", record->changes.items[0].path + 1);
    if (paths.count > 1)
        buffer_printf(&message, " and %zu more", paths.count - 1);
    buffer_printf(&message,
                  " is held for review: later calls see it, the host does not; tooljail diff, commit and "
                  "discard take %s",
                  holder->stage.name);
    add_caveats(&message, holder);
    notices_add(holder->review->notices,
                &(struct notice){"held", buffer_text(&message), paths, holder->stage.name});
}

static int write_marks(const struct holder *holder, struct error *err)
{
    for (size_t i = 0; i < holder->held.count; i++) {
        const struct held *held = &holder->held.items[i];
        if (held_mark_superseded(&holder->stage, held->stage.name, must_stay(holder, held), err) < 0)
            return -1;
    }
    return held_mark(&holder->stage, holder->call->after, err);
}

/* The workdir stays locked throughout, so that calls which end together take turns. */
static int hold_in_store(struct holder *holder, const struct store *store, struct error *err)
{
    const struct review *review = holder->review;
    struct stage *stage = &holder->stage;
    if (held_open(&holder->held, store, review->plan->workdir, review->host, err) < 0 ||
        stage_create(stage, store, holder->call->id, err) < 0 || fill_layer(holder, err) < 0 ||
        fill_record(holder, err) < 0)
        return -1;
    if (is_held_already(holder))
        return 0;
    if (write_marks(holder, err) < 0 || layer_save(stage, err) < 0 ||
        stage_move(stage, store, PHASE_PENDING, err) < 0)
        return -1;
    report_held(holder);
    return held_apply_marks(store, err);
}

int review_hold(struct review *review, const struct review_call *call, struct error *err)
{
    if (review->plan->mode == WORKDIR_READ || (!review->edits.count && !review->is_outdated))
        return 0;
    AUTO_ARENA struct arena arena = {0};
    struct holder holder = {
        .review = review, .call = call, .arena = &arena, .stage.directory = -1, .layer = -1};
    /* The tool may have removed the owner's access to its copies. */
    AUTO_STORE struct store store = STORE_CLOSED;
    int status = -1;
    if (dac_override_acquire(err) == 0 && store_open(&store, review->state, review->plan->workdir, err) == 0)
        status = hold_in_store(&holder, &store, err);
    held_close(&holder.held);
    stage_close(&holder.stage);
    fd_close(&holder.layer);
    store_close(&store);
    prune_if_due(review->state);
    if (status == 0)
        return 0;
    if (err->code == EFBIG)
        error_append(err, "a held change can have %d files and %d MiB; take the name out of workdir.review",
                     COPY_MAX_FILES, COPY_MAX_BYTES >> 20);
    return error_context(err, "hold the change to reviewed files");
}
