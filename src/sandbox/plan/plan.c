/* Builds a plan: chooses the workdir, then runs each part of the planner. */
#include <string.h>
#include <time.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/scripts.h"
#include "sandbox/plan/unused.h"

static int choose_workdir(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    struct host_path found;
    if (host_find_directory(&found, &planner->host, planner->host.writable.items[0], err) < 0)
        return error_context(err, "workdir");
    plan->workdir = found.path;
    if (strcmp(plan->workdir, "/") == 0)
        return error_set(err, 0, "the workdir cannot be /; change to another directory, or name one with -C");
    /* A shell starts in the home, so landing there is more often an accident than a decision. */
    if (!planner->request->workdir && plan->mode != WORKDIR_SCRATCH && path_within(plan->home, plan->workdir))
        return error_set(err, 0,
                         "the current directory %s is your home or above it; change to a project's "
                         "directory, or say -C . to expose all of it",
                         plan->workdir);
    return 0;
}

/* A client chooses the workdir, and an earlier call may have planted links anywhere beneath the root. */
static int keep_beneath_root(struct planner *planner, struct error *err)
{
    const struct plan_request *request = planner->request;
    if (!request->root)
        return 0;
    LIST_ADD(&planner->plan->arena, &planner->host.writable, request->root);
    if (strcmp(planner->plan->workdir, request->workdir) != 0)
        return error_set(err, 0, "workdir: %s has a symbolic link in it; name the directory that it leads to",
                         request->workdir);
    return 0;
}

static int choose_cwd(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    const char *given = planner->request->cwd;
    plan->cwd = plan->workdir;
    if (!given)
        return 0;
    struct host_path found;
    if (host_find_directory(&found, &planner->host, path_join(&plan->arena, plan->workdir, given), err) < 0)
        return error_context(err, "--cwd");
    plan->cwd = found.path;
    if (!path_within(plan->cwd, plan->workdir))
        return error_set(err, 0, "--cwd: %s is not beneath the workdir %s; choose a workdir above it with -C",
                         plan->cwd, plan->workdir);
    if (plan->mode == WORKDIR_SCRATCH && strcmp(plan->cwd, plan->workdir) != 0)
        return error_set(err, 0, "--cwd: a scratch workdir starts empty, so it has no %s; leave --cwd out",
                         given);
    return 0;
}

void plan_command(struct planner *planner, json_t *variables)
{
    planner->command = (struct command){
        .arena = &planner->plan->arena, .directory = planner->plan->cwd, .plan = planner->plan};
    command_read(&planner->command, planner->request->argv);
    command_explain_namespaces(&planner->command, planner->request->argv, planner->plan);
    command_path_explain(planner);
    environment_finish(planner, variables);
    git_explain(planner);
    planner->plan->may_run_scripts =
        !planner->request->foresees_scripts || scripts_may_run(&planner->command, planner->plan);
}

static int plan_files(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    const struct plan_request *request = planner->request;
    moved_plan(planner);
    generated_plan(planner);
    if (layout_plan(planner, err) < 0)
        return -1;
    if (request->previous)
        update_keep_mounts(planner);
    else if (request->own_ca)
        ca_bundle_plan_files(planner);
    if (masks_plan(planner, err) < 0)
        return -1;
    if (request->previous)
        update_finish(planner);
    for (size_t i = 0; i < plan->mounts.count && !request->previous; i++)
        plan->mounts.items[i].number = i;
    return 0;
}

static int plan_parts(struct planner *planner, struct error *err)
{
    planner->plan->home = host_locate(&planner->host, planner->request->caller->home).path;
    if (choose_workdir(planner, err) < 0 || keep_beneath_root(planner, err) < 0 ||
        choose_cwd(planner, err) < 0 || plan_files(planner, err) < 0)
        return -1;
    if (planner->request->previous)
        return 0;
    if (planner->request->lasts) {
        update_keep_origin(planner);
    } else {
        AUTO_JSON json_t *variables = environment_gather(planner);
        plan_command(planner, variables);
    }
    unused_find(&planner->plan->notices, planner->request->policy, planner->plan->home,
                planner->plan->workdir);
    return 0;
}

int plan_build(struct plan *out, const struct plan_request *request, struct error *err)
{
    const struct policy *policy = request->policy;
    *out = (struct plan){.mode = policy->workdir.mode, .scratch_size = policy->limits.disk};
    clock_gettime(CLOCK_REALTIME_COARSE, &out->began);
    if (request->previous)
        out->origin = request->previous->origin;
    struct planner planner = {.plan = out, .request = request};
    if (host_open(&planner.host, &out->arena, request->caller, request->workdir, NULL, err) < 0)
        return -1;
    planner.host.interruption = request->interruption;
    planner.host.stamps = request->lasts ? &out->stamps : NULL;
    host_add_writable(&planner.host, policy);
    int status = plan_parts(&planner, err);
    fd_close(&planner.host.root);
    stamps_take(&out->stamps, &out->arena, out->began);
    out->stamps.is_unsure |= out->project.listings.is_off;
    if (!planner.host.fatal->code)
        return status;
    /* A path that could not be resolved was treated as absent, and so may lack its mask. */
    *err = *planner.host.fatal;
    return -1;
}

void plan_free(struct plan *plan)
{
    notices_free(&plan->notices);
    notices_free(&plan->notices_on_failure);
    notices_free(&plan->git.notices);
    arena_free(&plan->update_arena);
    arena_free(&plan->arena);
}
