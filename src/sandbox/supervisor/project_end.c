/* After a call: marks the secrets that the tool made, and holds the files that the host would run. */
#include <fcntl.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/secrets.h"
#include "sandbox/supervisor/supervisor.h"

/* The host may have moved a hidden file to a name that the tool had tried. */
static bool was_withheld(const struct project_plan *project, ino_t inode)
{
    for (size_t i = 0; i < project->withheld.count; i++)
        if (project->withheld.items[i] == inode)
            return true;
    return false;
}

/* A key that a tool has made need not be hidden from later calls, as long as it is unchanged. */
bool project_end_mark_secrets(struct supervisor *supervisor)
{
    const struct planted *planted = &supervisor->sandbox->planted;
    const struct project_plan *project = &supervisor->sandbox->plan.project;
    bool has_marked = false;
    for (size_t i = 0; i < planted->scan.named.count; i++) {
        const char *path = planted->scan.named.items[i];
        enum secret_kind kind = name_lists_secret(&project->names, path_name(path));
        if (!kind || !touched_has(&supervisor->touched, path) ||
            plan_mask_at(&supervisor->sandbox->plan, path) ||
            secret_is_granted(&supervisor->sandbox->plan, path) ||
            mask_watch_has_secret(&supervisor->mask_watch, path))
            continue;
        AUTO_ARENA struct arena arena = {0};
        AUTO_FD int file = resolve_open(planted->host.root, path);
        /* By mtime, as the user may have edited it since. A key is slow to write, and is not edited. */
        struct statx status = {0};
        if (statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_MTIME | STATX_BTIME, &status) < 0 ||
            !touched_at(&supervisor->touched, path,
                        kind == SECRET_IF_KEY ? status.stx_btime : status.stx_mtime))
            continue;
        AUTO_SECRET struct secret_file secret = secret_read(&arena, kind, path, file);
        if (!secret.mark || was_withheld(project, status.stx_ino))
            continue;
        marks_write(&project->marks, secret_size_mark(&arena, secret.bytes.length), "", 0);
        marks_write(&project->marks, secret.mark, "", 0);
        has_marked = true;
    }
    if (has_marked)
        marks_prune(&project->marks);
    return has_marked;
}

/* Where reads are not logged, nothing else would report a mask that was added during the call. */
void project_end_report_secrets(const struct supervisor *supervisor, struct notices *notices)
{
    if (watch_traps_reads(supervisor->sandbox->jail->level))
        return;
    AUTO_ARENA struct arena arena = {0};
    json_t *secrets = supervisor->mask_watch.secrets;
    for (void *at = json_object_iter(secrets); at; at = json_object_iter_next(secrets, at)) {
        const char *path = json_object_iter_key(at);
        notices_printf(notices, "not_visible", path, "%s was hidden when it appeared: %s", path,
                       secret_rule(&arena, path).hint);
    }
}

int project_end_search(struct supervisor *supervisor, struct error *err)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct result *result = supervisor->result;
    const struct classifier *files = &sandbox->classifier;
    char id[RESULT_ID_SIZE];
    result_make_id(id);
    /* Here, because the search may call dac_override_acquire. */
    if (sandbox->staging.active)
        writers_prepare(&sandbox->staging.writers, sandbox->plan.workdir);
    struct planted_search search = {.root = sandbox->staging.active ? files->jail_root : files->host_root,
                                    .id = id,
                                    .tripwire = sandbox->tripwire,
                                    .touched = &supervisor->touched,
                                    .was_watched = watch_traps_network(sandbox->jail->level),
                                    .log = &result->violations,
                                    .notices = &result->notices};
    sandbox->staging.originals.sees_calls = search.was_watched;
    int status = planted_take_out(&sandbox->planted, &search, err);
    project_end_mark_secrets(supervisor);
    project_end_report_secrets(supervisor, &result->notices);
    sandbox->staging.needs_approval = status < 0 || sandbox->planted.files.count;
    return status;
}

/* No file is taken out of a staged change: the whole change is held. */
static void report_pending(struct supervisor *supervisor)
{
    struct planted *planted = &supervisor->sandbox->planted;
    struct string_list paths = {0};
    for (size_t i = 0; i < planted->files.count; i++)
        LIST_ADD(&planted->arena, &paths, planted->files.items[i].path);
    if (!paths.count || supervisor->sandbox->staging.stage.phase != PHASE_PENDING)
        return;
    const char *id = supervisor->result->id;
    const char *message =
        arena_printf(&planted->arena,
                     "the host would run what is new in %s%s, so the whole staged change is held "
                     "for review; tooljail diff, commit and discard take %s",
                     paths.items[0], paths.count > 1 ? " and others" : "", id);
    notices_add(&supervisor->result->notices, &(struct notice){"held", message, paths, id});
}

void project_end_hold(struct supervisor *supervisor)
{
    const struct call_request *request = supervisor->sandbox->request;
    struct result *result = supervisor->result;
    AUTO_ARENA struct arena arena = {0};
    if (supervisor->sandbox->staging.active)
        report_pending(supervisor);
    else if (planted_hold(&supervisor->sandbox->planted, request->caller->state,
                          staging_command_line(&arena, request->argv), result_make_id, &result->notices,
                          &result->error) < 0)
        result->outcome = OUTCOME_SETUP_FAILED;
}
