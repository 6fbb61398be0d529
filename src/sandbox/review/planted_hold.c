/* Moves what was taken out of a workdir into pending changes. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/init/protocol.h"
#include "sandbox/review/planted.h"
#include "sandbox/staging/compare.h"
#include "sandbox/staging/copy.h"
#include "sandbox/staging/held.h"
#include "sandbox/staging/layer.h"

/* The files that make one change: they lie beneath one root, and later calls see all of them or none. */
struct planted_batch {
    struct planted *planted;
    const char *root;
    bool is_reviewed;
    LIST(struct planted_file) files;
    int directory; /* the root */
    struct stage stage;
};

static const char *inner(const struct planted_batch *batch, const char *path)
{
    return path + strlen(batch->root);
}

static int fill_stage(struct planted_batch *batch, const char *command, struct error *err)
{
    struct record *record = &batch->stage.record;
    struct copier copier = {0};
    struct stat status;
    if (mkdirat(batch->stage.directory, OVERLAY_UPPER, 0700) < 0 || fstat(batch->directory, &status) < 0)
        return error_set(err, errno, "make a layer in the state directory");
    AUTO_FD int layer = files_open(batch->stage.directory, "/" OVERLAY_UPPER, O_PATH);
    record->workdir = batch->root;
    record->workdir_inode = status.st_ino;
    record->command = command;
    time_window_begin(&batch->stage.window, batch->directory);
    files_await_clock(batch->stage.window.began);
    for (size_t i = 0; i < batch->files.count; i++) {
        const struct planted_file *file = &batch->files.items[i];
        const char *path = inner(batch, file->path);
        if (copy_replace(&copier, batch->directory, inner(batch, file->aside), layer, path, -1, err) < 0 ||
            compare_add_swaps(&batch->stage, batch->directory, layer, path, err) < 0)
            return -1;
    }
    PATH_SORT(record->changes);
    return 0;
}

static void report_held(const struct planted_batch *batch, struct notices *notices)
{
    const struct planted_file *first = batch->files.items;
    AUTO_BUFFER struct buffer message = {0};
    struct string_list paths = {0};
    for (size_t i = 0; i < batch->files.count; i++)
        LIST_ADD(&batch->planted->arena, &paths, batch->files.items[i].path);
    if (first->what)
        buffer_printf(&message, "%s in ", first->what);
    buffer_add_text(&message, inner(batch, first->path) + 1);
    if (paths.count > 1)
        buffer_printf(&message, ", and %zu more,", paths.count - 1);
    buffer_printf(&message, " is new, and %s; tooljail diff, commit and discard take %s",
                  batch->is_reviewed ? "is held for review: later calls see it, the host does not"
                                     : "git on the host would run it, so it is taken out and held for review",
                  batch->stage.name);
    notices_add(notices, &(struct notice){"held", buffer_text(&message), paths, batch->stage.name});
}

static int hold(struct planted_batch *batch, const char *state, const char *command, const char *id,
                struct error *err)
{
    struct stage *stage = &batch->stage;
    AUTO_STORE struct store store = STORE_CLOSED;
    batch->directory = resolve_open(batch->planted->host.root, batch->root);
    if (batch->directory < 0)
        return error_set(err, errno, "open %s", batch->root);
    if (store_open(&store, state, batch->root, err) < 0 || stage_create(stage, &store, id, err) < 0 ||
        fill_stage(batch, command, err) < 0 || held_mark(stage, NULL, err) < 0 ||
        (!batch->is_reviewed && held_mark_unseen(stage, err) < 0) || layer_save(stage, err) < 0 ||
        stage_move(stage, &store, PHASE_PENDING, err) < 0)
        return -1;
    for (size_t i = 0; i < batch->files.count; i++) {
        const char *aside = inner(batch, batch->files.items[i].aside);
        AUTO_FD int parent = files_open_parent(batch->directory, aside);
        if (files_remove(parent, path_name(aside), err) < 0)
            return -1;
    }
    return 0;
}

static void gather(struct planted_batch *batch)
{
    struct planted *planted = batch->planted;
    for (size_t i = 0; i < planted->files.count; i++) {
        struct planted_file file = planted->files.items[i];
        if (file.is_reviewed == batch->is_reviewed &&
            git_root_of(&planted->plan->git, file.path) == batch->root)
            LIST_ADD(&planted->arena, &batch->files, file);
    }
    PATH_SORT(batch->files);
}

int planted_hold(struct planted *planted, const char *state, const char *command, void (*make_id)(char *),
                 struct notices *notices, struct error *err)
{
    for (size_t i = 0; planted->files.count && i < 2 * planted->plan->git.roots.count; i++) {
        struct planted_batch batch = {planted, planted->plan->git.roots.items[i / 2], i % 2, .directory = -1,
                                      .stage.directory = -1};
        char id[sizeof batch.stage.name];
        gather(&batch);
        if (!batch.files.count)
            continue;
        make_id(id);
        int status = hold(&batch, state, command, id, err);
        if (status == 0)
            report_held(&batch, notices);
        stage_close(&batch.stage);
        fd_close(&batch.directory);
        if (status < 0)
            return error_context(err, "hold %s, which the host would run; it is moved aside to %s",
                                 batch.files.items[0].path, batch.files.items[0].aside);
    }
    return 0;
}
