/* A call's side of a staged workdir. */
#include "sandbox/supervisor/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/init/protocol.h"
#include "sandbox/monitor/tracee.h"
#include "sandbox/staging/dac_override.h"
#include "sandbox/staging/layer.h"
#include "sandbox/staging/prune.h"
#include "sandbox/staging/transaction.h"

enum {
    MEASURE_TIMEOUT_US = 1000 * 1000
};

/* The overlay's top has the upper directory's mode, time and ACLs. */
static int make_layers(struct staging *staging, struct error *err)
{
    int stage = staging->stage.directory;
    struct stat top;
    if (fstat(staging->workdir, &top) < 0 || mkdirat(stage, OVERLAY_UPPER, 0700) < 0 ||
        mkdirat(stage, OVERLAY_WORK, 0700) < 0 ||
        fchmodat(stage, OVERLAY_UPPER, top.st_mode & ALLPERMS, 0) < 0 ||
        utimensat(stage, OVERLAY_UPPER, (struct timespec[]){top.st_atim, top.st_mtim}, 0) < 0)
        return error_set(err, errno, "make a layer in the state directory");
    AUTO_FD int real = files_open(staging->workdir, "/", O_RDONLY),
                upper = files_open(stage, "/" OVERLAY_UPPER, O_RDONLY);
    if (upper < 0)
        return error_set(err, errno, "open the layer in the state directory");
    fd_copy_attributes(real, upper);
    originals_begin(&staging->originals, staging->workdir, fd_take(&upper));
    staging->stage.record.workdir_inode = top.st_ino;
    /* Without them the overlay mounts all the same, and then cannot remove a directory. */
    if (fsetxattr(stage, "user.tooljail", "", 0, 0) < 0)
        return error_set(
            err, errno,
            "the state directory's file system needs user attributes; set XDG_STATE_HOME to another");
    return 0;
}

const char *staging_command_line(struct arena *arena, char *const *argv)
{
    return arena_printf(arena, "%.1000s", call_command_line(arena, argv));
}

int staging_begin(struct staging *out, const struct call_request *request, struct plan *plan, const char *id,
                  struct error *err)
{
    const char *state = request->caller->state;
    char real_state[PATH_MAX];
    if (plan->mode != WORKDIR_STAGED)
        return 0;
    *out = (struct staging){.active = true,
                            .stage.directory = -1,
                            .originals.layer = -1,
                            .workdir = open(plan->workdir, O_PATH | O_CLOEXEC)};
    if (out->workdir < 0)
        return error_set(err, errno, "open %s", plan->workdir);
    AUTO_STORE struct store store;
    if (store_open(&store, state, NULL, err) < 0)
        return -1;
    if (realpath(state, real_state) && path_within(real_state, plan->workdir))
        return error_set(err, 0,
                         "%s cannot be staged, as it holds the state directory %s; set XDG_STATE_HOME to a "
                         "place outside it",
                         plan->workdir, state);
    if (stage_create(&out->stage, &store, id, err) < 0 || make_layers(out, err) < 0)
        return -1;

    struct record *record = &out->stage.record;
    record->workdir = arena_copy(&record->arena, plan->workdir);
    record->command = staging_command_line(&record->arena, request->argv);
    out->layers =
        arena_printf(&record->arena, "%s/changes/%s/%s", state, phase_names[PHASE_RUNNING], out->stage.name);
    time_window_begin(&out->stage.window, out->workdir);
    return 0;
}

/*
 * A link copies the host's file up, which changes its inode number, and a local `git clone` treats that as an
 * attack. Where it cannot link an object, it copies it.
 */
static bool is_link_by_clone(const struct staging *staging, const struct trapped_call *trapped)
{
    const struct access *source = &trapped->decoded->accesses[0];
    const char *workdir = trapped->files->plan->workdir;
    char program[PATH_MAX];
    struct stat status;
    if (trapped->call->kind != CALL_LINK || trapped->decoded->access_count != 2 ||
        !strstr(source->path, "/objects/"))
        return false;
    tracee_program(source->tid, program);
    struct resolved file = lookup_file(trapped->files, source);
    return strcmp(path_name(program), "git") == 0 && !file.error && S_ISREG(file.status.st_mode) &&
           path_within(file.path, workdir) &&
           files_stat(staging->originals.layer, file.path + strlen(workdir), &status) < 0;
}

struct notify_reply staging_note_call(void *owner, const struct trapped_call *trapped)
{
    struct staging *staging = owner;
    if (is_link_by_clone(staging, trapped))
        return notify_return(-EXDEV);
    originals_note(&staging->originals, trapped->files, trapped);
    return notify_not_mine;
}

bool staging_poll(struct staging *staging, uint64_t disk_limit)
{
    time_window_sample(&staging->stage.window);
    if (disk_limit == UNLIMITED)
        return false;
    AUTO_ARENA struct arena arena = {0};
    /* The limits wait meanwhile. What this misses is counted when the call ends. */
    struct file_list files = {.deadline_us = clock_now_us() + MEASURE_TIMEOUT_US};
    struct error ignored;
    files_list(&files, &arena, staging->stage.directory, "/", &ignored);
    return files_bytes(&files) > disk_limit;
}

static void on_skipped(void *log, const char *path, const char *key, const char *hint)
{
    struct finding finding;
    finding_set(&finding, BOUNDARY_FILESYSTEM, "write", path, key, hint);
    violations_add(log, &finding);
}

int staging_read(struct staging *staging, const struct plan *plan, struct git_writer *git,
                 uint64_t disk_limit, struct violations *log, struct error *err)
{
    struct layer_request request = {.plan = plan,
                                    .workdir = staging->workdir,
                                    .originals = &staging->originals,
                                    .writers = &staging->writers,
                                    .disk_limit = disk_limit,
                                    .skipped = on_skipped,
                                    .owner = log};
    int layer = staging->originals.layer;
    staging->is_read = dac_override_acquire(err) == 0 &&
                       git_writer_stage(git, layer, &request.checked, err) == 0 &&
                       layer_scan(&staging->stage, &request, &staging->bytes, err) == 0;
    return staging->is_read ? 0 : error_context(err, "read the staged change");
}

bool staging_has_succeeded(const struct result *result)
{
    for (size_t i = 0; i < result->violations.count; i++)
        if (violation_is_limit(&result->violations.items[i]))
            return false;
    return result->outcome == OUTCOME_EXITED && result->exit_code == 0;
}

static int keep(struct staging *staging, const char *state, bool commit, struct string_list *conflicts,
                struct error *err)
{
    struct stage *stage = &staging->stage;
    AUTO_STORE struct store store = STORE_CLOSED;
    if (layer_save(stage, err) < 0 || store_open(&store, state, stage->record.workdir, err) < 0)
        return error_context(err, "keep the staged change");
    /* With nothing to put in place there is nothing to wait for. */
    if (stage_move(stage, &store, stage->record.changes.count || commit ? PHASE_PENDING : PHASE_COMMITTED,
                   err) < 0)
        return -1;
    struct transaction transaction = {.stage = stage, .store = &store, .writers = &staging->writers};
    int status = 0;
    if (commit)
        status = transaction_commit(&transaction, err);
    *conflicts = transaction.conflicts;
    return status;
}

void staging_finalize(struct staging *staging, const struct call_request *request, struct result *result)
{
    enum commit_rule rule = request->policy->workdir.commit;
    struct stage *stage = &staging->stage;
    struct string_list conflicts = {0};
    struct error err;
    if (staging->needs_approval && rule == COMMIT_ON_SUCCESS && staging_has_succeeded(result))
        rule = COMMIT_ASK;
    if (request->is_session && rule == COMMIT_ON_SUCCESS &&
        (staging->has_failed_call || !staging_has_succeeded(result)))
        rule = COMMIT_ASK;
    bool due = rule == COMMIT_ON_SUCCESS && staging_has_succeeded(result);
    bool asked = rule == COMMIT_ASK && (stage->record.changes.count || staging_has_succeeded(result));
    bool fits = staging->bytes <= request->policy->limits.disk;
    stage->record.is_due = due;
    if (staging->is_read && fits && (due || asked) &&
        keep(staging, request->caller->state, due && !request->defer_commit, &conflicts, &err) < 0) {
        result->outcome = OUTCOME_SETUP_FAILED;
        result->error = err;
    }
    result->commit_due = due && request->defer_commit && stage->phase == PHASE_PENDING;
    enum stage_phase shown = stage->phase;
    if (shown == PHASE_RUNNING)
        shown = PHASE_DISCARDED;
    else if (shown == PHASE_COMMITTING)
        shown = PHASE_PENDING;
    const char *state = conflicts.count ? "conflict" : phase_names[shown];
    result->changes = record_to_changes(&stage->record, result->id, state, &conflicts);
}

void staging_hold_reviewed(const struct staging *staging, struct review *review,
                           const struct call_request *request, struct result *result)
{
    /* Under `ask` a failed call's change is kept too, and the staged part may be empty. */
    bool asked = request->policy->workdir.commit == COMMIT_ASK && staging->is_read &&
                 !staging->stage.record.changes.count;
    enum stage_phase phase = staging->stage.phase;
    if (!review || (staging->active && phase == PHASE_RUNNING && !asked))
        return;
    AUTO_ARENA struct arena arena = {0};
    char id[RESULT_ID_SIZE];
    struct error err;
    result_make_id(id);
    struct review_call call = {.id = id, .command = staging_command_line(&arena, request->argv)};
    if (staging->active && (phase == PHASE_PENDING || phase == PHASE_COMMITTING))
        call.after = result->id;
    if (review_hold(review, &call, &err) < 0) {
        result->outcome = OUTCOME_SETUP_FAILED;
        result->error = err;
    }
}

void staging_end(struct staging *staging, const struct call_request *request)
{
    if (!staging->active)
        return;
    /* A layer that was not kept is garbage once it is unlocked. What this pruning leaves, the next removes.
     */
    bool made = staging->stage.directory >= 0;
    stage_close(&staging->stage);
    fd_close(&staging->workdir);
    fd_close(&staging->originals.layer);
    originals_free(&staging->originals);
    writers_free(&staging->writers);
    struct error ignored;
    if (made && (staging->is_read || dac_override_acquire(&ignored) == 0))
        prune_if_due(request->caller->state);
}
