/* Replaces a session's plan when the host has changed what it was made from. */
#include <stdlib.h>

#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/plan/update.h"
#include "sandbox/session/host_masks.h"
#include "sandbox/session/session.h"

enum {
    MOST_TOLD = 1000
};

void host_plan_tell_once(struct session_host *host, struct notices *out, const struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++) {
        const struct notice *notice = &notices->items[i];
        if (json_object_get(host->told, notice->message))
            continue;
        if (json_object_size(host->told) == MOST_TOLD)
            json_object_clear(host->told);
        member_put(&host->told, notice->message, json_true());
        notices_add(out, notice);
    }
}

static bool is_writable(const struct plan *plan, const char *file)
{
    char path[PATH_MAX];
    if (!realpath(file, path))
        return true;
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = &plan->mounts.items[i];
        if ((mount->kind == MOUNT_WRITE || mount->kind == MOUNT_KEPT_HOME) &&
            path_within(path, mount->source))
            return true;
    }
    return false;
}

/* As keys, or NULL: the records of the calls that are still there, where the tool could write them. */
static json_t *gather_own_files(const struct session *session)
{
    const struct plan *plan = &session->sandbox.plan;
    const struct session_call *call;
    json_t *files = NULL;
    TAILQ_FOREACH (call, &session->calls, link) {
        for (size_t i = 0; i < call->request.own_files.count; i++) {
            const char *path = call->request.own_files.items[i];
            if (path[0] == '/' && !string_list_has(&plan->origin->request.own_files, path) &&
                is_writable(plan, path))
                member_put(&files, path, json_true());
        }
    }
    return files;
}

bool host_plan_is_stale(const struct session *session, bool has_processes)
{
    const struct session_host *host = &session->host;
    AUTO_JSON json_t *own_files = gather_own_files(session);
    return host->needs_plan || (host->keeps_stale_mask && !has_processes) ||
           (own_files != host->own_files && !json_equal(own_files, host->own_files)) ||
           !stamps_hold(&session->sandbox.plan.stamps);
}

/* A process may have opened the file, or entered the directory, before its mask came. */
static void note_late_masks(struct planted *planted, const struct plan *plan, const struct plan *next)
{
    json_t *late = NULL;
    for (size_t i = 0; i < next->masks.count; i++) {
        const char *path = next->masks.items[i].path;
        if (!PATH_FIND(plan->masks, path) || json_object_get(planted->late_masks, path))
            member_put(&late, path, json_true());
    }
    json_decref(planted->late_masks);
    planted->late_masks = late;
}

static int apply(struct session *session, struct plan *next, bool has_processes, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    struct supervisor *whole = &session->whole;
    host_files_renew(sandbox, &whole->git.writer, next);
    int status = host_masks_renew(sandbox, next, has_processes, err);
    if (status < 0)
        return -1;
    session->host.keeps_stale_mask = status > 0;
    if (has_processes)
        note_late_masks(&sandbox->planted, &sandbox->plan, next);
    caller_plan_free(&session->host.caller);
    git_watch_forget_plan(&whole->git);
    mask_watch_forget(&whole->mask_watch);
    plan_replace(&sandbox->plan, next);
    /* Otherwise the search has just recorded what it judged: a process could have written since. */
    if (sandbox->staging.active || !host_search_may_find(session))
        return planted_renew(&sandbox->planted, err);
    return 0;
}

int host_plan_renew(struct session *session, bool has_processes, struct notices *notices, struct error *err)
{
    struct session_host *host = &session->host;
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *own_files = gather_own_files(session);
    struct string_list paths = {0};
    for (void *at = json_object_iter(own_files); at; at = json_object_iter_next(own_files, at))
        LIST_ADD(&arena, &paths, json_object_iter_key(at));
    struct plan next;
    host->needs_plan = true;
    if (plan_update(&next, &session->sandbox.plan, &paths, err) < 0 ||
        (has_processes && host_masks_check(&session->sandbox, &next, err) < 0)) {
        plan_free(&next);
        return -1;
    }
    int status = apply(session, &next, has_processes, err);
    plan_free(&next);
    if (status < 0) {
        session_end(session, OUTCOME_SETUP_FAILED, "when its jail could not follow the host: %s",
                    err->message);
        return -1;
    }
    host->needs_plan = false;
    json_decref(host->own_files);
    host->own_files = json_incref(own_files);
    host_plan_tell_once(host, notices, &session->sandbox.plan.notices);
    return 0;
}
