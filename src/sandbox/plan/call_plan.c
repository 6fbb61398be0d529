/* Plans the environment and the notices of one call, in a session's jail as it is. */
#include "sandbox/plan/call_plan.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/update.h"

struct caller_plan {
    struct plan plan; /* the session's, but with an arena, notices and a `cwd` of its own */
    struct plan_request request;
    struct planner planner;
    struct string_list environment; /* as it was asked for, and a last NULL that `count` leaves out */
    bool is_trusted;
    struct variable_list moved; /* those of `inherit.moved_by` that are not as at the session's start */
    json_t *variables;
    struct notices lacking;
};

/* A copy of PLAN that owns nothing yet. */
static struct plan borrow(const struct plan *plan)
{
    struct plan copy = *plan;
    copy.arena = copy.update_arena = (struct arena){0};
    copy.notices = copy.notices_on_failure = copy.git.notices = (struct notices){0};
    copy.environment = copy.withheld_variables = copy.git.ignore_files = (struct string_list){0};
    return copy;
}

static bool is_cached(const struct caller_plan *cached, const struct call_plan_request *request)
{
    if (!cached || cached->is_trusted != request->is_caller_trusted ||
        cached->environment.count != request->caller_env.count || strcmp(cached->plan.cwd, request->cwd) != 0)
        return false;
    for (size_t i = 0; i < cached->environment.count; i++)
        if (strcmp(cached->environment.items[i], request->caller_env.items[i]) != 0)
            return false;
    return true;
}

static void take_environment(struct caller_plan *caller, const struct call_plan_request *request)
{
    struct arena *arena = &caller->plan.arena;
    for (size_t i = 0; i < request->caller_env.count; i++)
        LIST_ADD(arena, &caller->environment, arena_copy(arena, request->caller_env.items[i]));
    LIST_ADD(arena, &caller->environment, NULL);
    caller->environment.count--;
    caller->is_trusted = request->is_caller_trusted;
    if (!caller->environment.count)
        return;
    caller->request.client_environment = NULL;
    if (caller->is_trusted)
        caller->request.environment = (char *const *)caller->environment.items;
    else
        caller->request.client_environment = (char *const *)caller->environment.items;
}

static void report_lacking(struct caller_plan *caller)
{
    const struct planner *planner = &caller->planner;
    for (size_t i = 0; i < planner->inherited.count; i++) {
        const struct inherited *item = &planner->inherited.items[i];
        const char *path = item->found.path;
        if ((item->kind == MOUNT_READ || item->kind == MOUNT_OVERLAY) && !plan_hides(&caller->plan, path))
            notices_printf(&caller->lacking, "not_visible", path,
                           "your environment names %s, but the session began without it; %s", path,
                           PLAN_RESTART_HINT);
    }
    const struct variable_list *locations = &caller->request.policy->inherit.moved_by;
    for (size_t i = 0; i < locations->count; i++) {
        const char *name = locations->items[i].name;
        const char *first = environment_get(caller->plan.origin->request.environment, name);
        const char *now = environment_get(caller->request.environment, name);
        if (strcmp(first ? first : "", now ? now : "") == 0)
            continue;
        const char *place = moved_destination(planner, &locations->items[i]);
        if (place)
            LIST_ADD(&caller->plan.arena, &caller->moved, (struct variable){name, place});
        notices_printf(&caller->lacking, "not_visible", NULL,
                       "%s has changed since the session began, and its jail has the settings and "
                       "caches of the old place; for the new one, stop the session",
                       name);
    }
}

/* A match of PATTERN that the jail shows, or NULL. With ONLY_READ, not one that the tool may write. */
static const char *find_shown(const struct plan *plan, const struct host *host, const char *pattern,
                              bool only_read)
{
    struct string_list matches = host_expand(host, pattern);
    for (size_t i = 0; i < matches.count; i++) {
        struct host_path found = host_locate(host, matches.items[i]);
        const struct mount *mount = plan_mount_at(plan, found.path);
        const struct ruled_path *mask = plan_mask_at(plan, found.path);
        if (!found.error && mount_is_grant(mount) && !(mask && (mask->rule->hides || mask->rule->copy)) &&
            !(only_read && (mount->kind == MOUNT_WRITE || path_within(found.path, plan->workdir))))
            return found.path;
    }
    return NULL;
}

/* The session's plan knows only the first caller's variables, so it has no mask for what a later one moves.
 */
static int check_moved(const struct caller_plan *caller, const struct variable *moved, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct planner *planner = &caller->planner;
    const struct policy *policy = caller->request.policy;
    const char *shown = NULL, *place = glob_escape(&arena, moved->value);
    struct host host = planner->host;
    host.arena = &arena;
    for (size_t i = policy->filesystem.hide.count; i < planner->filesystem.hide.count && !shown; i++)
        if (path_within(planner->filesystem.hide.items[i].text, place))
            shown = find_shown(&caller->plan, &host, planner->filesystem.hide.items[i].text, false);
    for (size_t i = policy->inherit.settings.count + policy->inherit.toolchain_settings.count;
         i < planner->settings.count && !shown; i++)
        if (path_within(planner->settings.items[i].path, moved->value))
            shown = find_shown(&caller->plan, &host, planner->settings.items[i].path, true);
    if (!shown)
        return 0;
    return error_set(
        err, 0,
        "%s leads to %s, which may hold a credential, and the session began without a mask for it; %s",
        moved->name, shown, PLAN_RESTART_HINT);
}

static int plan_caller(struct caller_plan *caller, struct error *err)
{
    struct planner *planner = &caller->planner;
    const struct plan_request *request = &caller->request;
    *planner = (struct planner){.plan = &caller->plan, .request = request, .has_fixed_mounts = true};
    if (host_open(&planner->host, &caller->plan.arena, request->caller, request->workdir, request->policy,
                  err) < 0)
        return -1;
    moved_plan(planner);
    toolchains_plan(planner);
    report_lacking(caller);
    planner->inherited.count = 0;
    inherit_plan_shell_directories(planner);
    caller->variables = environment_gather(planner);
    *err = *planner->host.fatal;
    return err->code ? -1 : 0;
}

static int cache_caller(struct caller_plan **cache, const struct plan *plan,
                        const struct call_plan_request *request, struct error *err)
{
    struct error failure;
    caller_plan_free(cache);
    struct caller_plan *caller = *cache = memory_alloc(sizeof *caller);
    caller->plan = borrow(plan);
    caller->plan.cwd = arena_copy(&caller->plan.arena, request->cwd);
    caller->request = plan->origin->request;
    take_environment(caller, request);
    if (plan_caller(caller, &failure) == 0)
        return 0;
    caller_plan_free(cache);
    *err = failure;
    return -1;
}

static struct variable_list split_variables(struct arena *arena, const struct string_list *pairs)
{
    struct variable_list variables = {0};
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i], *equals = strchr(pair, '=');
        if (equals)
            LIST_ADD(arena, &variables,
                     (struct variable){arena_copy_n(arena, pair, (size_t)(equals - pair)), equals + 1});
    }
    return variables;
}

int call_plan_build(struct call_plan *out, struct caller_plan **cache, struct plan *plan,
                    const struct call_plan_request *request, struct error *err)
{
    *out = (struct call_plan){0};
    if (!is_cached(*cache, request) && cache_caller(cache, plan, request, err) < 0)
        return -1;
    const struct caller_plan *caller = *cache;
    for (size_t i = 0; i < caller->moved.count; i++)
        if (check_moved(caller, &caller->moved.items[i], err) < 0)
            return -1;
    plan->git.has_unscoped_credential |= caller->plan.git.has_unscoped_credential;

    struct plan own = borrow(&caller->plan);
    struct plan_request own_request = caller->request;
    struct planner planner = caller->planner;
    own_request.argv = request->argv;
    planner.plan = &own;
    planner.request = &own_request;
    planner.host.arena = &own.arena;
    notices_add_all(&own.notices_on_failure, &caller->plan.notices_on_failure);
    notices_add_all(&own.notices_on_failure, &caller->lacking);
    notices_add_all(&own.git.notices, &caller->plan.git.notices);
    notices_add_all(&own.git.notices, &plan->git.notices);
    AUTO_JSON json_t *variables = json_object();
    json_object_update(variables, caller->variables);
    struct variable_list added = split_variables(&own.arena, &request->env);
    for (size_t i = 0; i < added.count; i++)
        environment_define(variables, added.items[i].name, added.items[i].value);
    plan_command(&planner, variables);

    notices_add_all(&out->lacking, &caller->lacking);
    notices_free(&own.git.notices);
    out->cwd = arena_copy(&own.arena, request->cwd);
    out->arena = own.arena;
    out->environment = own.environment;
    out->may_run_scripts = own.may_run_scripts;
    out->withheld_variables = own.withheld_variables;
    notices_add_all(&out->notices, &own.notices);
    notices_add_all(&out->notices_on_failure, &own.notices_on_failure);
    notices_add_all(&out->notices_on_failure, &plan->notices_on_failure);
    notices_free(&own.notices);
    notices_free(&own.notices_on_failure);
    return 0;
}

struct plan call_plan_view(const struct call_plan *call, const struct plan *plan)
{
    struct plan view = borrow(plan);
    view.cwd = call->cwd;
    view.environment = call->environment;
    view.withheld_variables = call->withheld_variables;
    view.notices_on_failure.items = call->notices_on_failure.items;
    view.notices_on_failure.count = call->notices_on_failure.count;
    return view;
}

void call_plan_free(struct call_plan *call)
{
    notices_free(&call->notices);
    notices_free(&call->notices_on_failure);
    notices_free(&call->lacking);
    arena_free(&call->arena);
    *call = (struct call_plan){0};
}

void caller_plan_free(struct caller_plan **cache)
{
    struct caller_plan *caller = *cache;
    if (!caller)
        return;
    fd_close(&caller->planner.host.root);
    json_decref(caller->variables);
    notices_free(&caller->lacking);
    plan_free(&caller->plan);
    free(caller);
    *cache = NULL;
}
