/* Sets one call up and takes it down, in the order that each part needs. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/path.h"
#include "lib/policy/http.h"
#include "sandbox/init/landlock.h"
#include "sandbox/monitor/sweep.h"
#include "sandbox/staging/recovery.h"
#include "sandbox/supervisor/approval.h"
#include "sandbox/supervisor/briefing.h"
#include "sandbox/supervisor/explain.h"
#include "sandbox/supervisor/files_left.h"
#include "sandbox/supervisor/project_end.h"

/* The wall time counts from the call's start, and these two signals cancel it. */
static struct interruption interruption_of(const struct supervisor *supervisor)
{
    uint64_t wall_ms = supervisor->request->policy->limits.wall_ms;
    struct interruption interruption = {0};
    if (wall_ms < UINT64_MAX / 2000)
        interruption.deadline_us = supervisor->started_us + wall_ms * 1000;
    sigset_t canceling;
    sigemptyset(&canceling);
    sigaddset(&canceling, SIGTERM);
    sigaddset(&canceling, SIGHUP);
    supervisor_signals(&interruption.signals);
    sigandset(&interruption.signals, &interruption.signals, &canceling);
    return interruption;
}

/* Set-up has failed with ERR. If it was interrupted, that is the outcome. Takes the signal. */
static void note_interruption(struct supervisor *supervisor, const struct error *err)
{
    struct result *result = supervisor->result;
    if (err->code != ECANCELED)
        return;
    result->wall_us = clock_now_us() - supervisor->started_us;
    while (sigtimedwait(&supervisor->interruption.signals, NULL, &(struct timespec){0}) > 0)
        result->outcome = OUTCOME_CANCELED;
    if (result->outcome == OUTCOME_CANCELED)
        return;
    struct finding finding;
    finding_set(
        &finding, BOUNDARY_RESOURCE, "wall_time", "wall_time", "limits.wall_time",
        "the jail was still being set up, so the command was not started; raise limits.wall_time in the "
        "policy, or with --timeout, or give the policy's patterns less to search");
    violations_add(&result->violations, &finding);
    result->outcome = OUTCOME_LIMIT;
    result->limit = "wall_time";
}

/* Where set-up waits for another process instead, as for a lock, the signals keep their usual effect. */
static int plan_interruptibly(struct supervisor *supervisor, const struct plan_request *wanted,
                              struct error *err)
{
    sigset_t before;
    sigprocmask(SIG_BLOCK, &supervisor->interruption.signals, &before);
    int status = plan_build(&supervisor->plan, wanted, err);
    if (status == 0)
        status = interruption_check(&supervisor->interruption, err);
    if (status < 0)
        note_interruption(supervisor, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static int plan_call(struct supervisor *supervisor, const struct briefing *briefing,
                     const char *const gateways[2], struct error *err)
{
    const struct call_request *request = supervisor->request;
    AUTO_ARENA struct arena arena = {0};
    struct plan_request wanted = {.policy = request->policy,
                                  .caller = request->caller,
                                  .workdir = request->workdir,
                                  .cwd = request->cwd,
                                  .hidden = request->hidden,
                                  .root = request->root,
                                  .secret_files = briefing->secret_files,
                                  .stand_ins = briefing->stand_ins,
                                  .own_ca = briefing->count > 0,
                                  .environment = environ,
                                  .client_environment = request->client_environment,
                                  .argv = request->argv,
                                  .resolver = NETWORK_RESOLVER,
                                  .interruption = &supervisor->interruption};
    for (size_t i = 0; i < request->own_files.count; i++)
        LIST_ADD(&arena, &wanted.own_files, request->own_files.items[i]);
    for (size_t i = 0; i < briefing->own_files.count; i++)
        LIST_ADD(&arena, &wanted.own_files, briefing->own_files.items[i]);
    /* These run outside any jail: a gateway at a moment of the tool's choosing, this one at the next call.
     */
    char self[PATH_MAX];
    if (helper_self(self, err) < 0)
        return -1;
    LIST_ADD(&arena, &wanted.own_files, self);
    LIST_ADD(&arena, &wanted.own_files, gateways[0]);
    LIST_ADD(&arena, &wanted.own_files, gateways[1]);
    helper_list_beside(&wanted.own_files, &arena, self);
    if (strncmp(self, gateways[0], (size_t)(path_name(gateways[0]) - gateways[0])) != 0)
        helper_list_beside(&wanted.own_files, &arena, gateways[0]);
    if (plan_interruptibly(supervisor, &wanted, err) < 0)
        return -1;
    struct network_policy reachable =
        http_with_mocked_hosts(&supervisor->plan.arena, &request->policy->network);
    return network_plan_build(&supervisor->network, &supervisor->plan.arena, &reachable, err);
}

static int plan_with_egress(struct supervisor *supervisor, const struct briefing *briefing, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    char plain[PATH_MAX];
    if (helper_find(plain, "tooljail-gateway", err) < 0)
        return -1;
    const char *gateways[] = {plain, arena_printf(&arena, "%s-http", plain)};
    if (plan_call(supervisor, briefing, gateways, err) < 0)
        return -1;
    return egress_create(&supervisor->egress, &supervisor->request->policy->network, &supervisor->network,
                         gateways[briefing->count > 0], err);
}

/* It cannot wait for the first packet, since the jail is built with the CA that it makes. */
static int start_inspecting_gateway(struct supervisor *supervisor, struct briefing *briefing,
                                    struct error *err)
{
    int line = egress_spawn(supervisor->egress, err);
    return line < 0 ? -1 : briefing_deliver(briefing, line, &supervisor->plan, err);
}

static int choose_landlock(const struct policy *policy, int *abi, struct error *err)
{
    *abi = landlock_probe(err);
    if (*abi || !(policy->require & REQUIRE_LANDLOCK))
        return 0;
    return error_advise(err, "or, to rely on the mounts alone, put `require: {replace: []}` in the policy");
}

/* All that can refuse the call before its jail is built. Meanwhile init makes the namespaces. */
static int prepare(struct supervisor *supervisor, struct error *err)
{
    const struct call_request *request = supervisor->request;
    const struct policy *policy = request->policy;
    if (site_prepare(supervisor->site, site_terms_of(policy), request->caller, request->cgroup_dir, err) < 0)
        return -1;
    AUTO_BRIEFING struct briefing briefing = BRIEFING_EMPTY;
    supervisor->classifier.plan = &supervisor->plan;
    supervisor->classifier.uid = request->caller->uid;
    supervisor->classifier.gid = request->caller->gid;
    supervisor->classifier.host_root = open("/", O_PATH | O_CLOEXEC);
    clock_gettime(CLOCK_REALTIME_COARSE, &supervisor->classifier.started);
    if (supervisor->classifier.host_root < 0)
        return error_set(err, errno, "open /");
    /* No call should see half of a commit. */
    if (recovery_finish(request->caller->state, request->workdir ? request->workdir : ".", err) < 0)
        return -1;
    if (choose_landlock(policy, &supervisor->classifier.landlock_abi, err) < 0 ||
        briefing_gather(&briefing, request, err) < 0 || plan_with_egress(supervisor, &briefing, err) < 0)
        return -1;
    egress_give_proxy_variables(supervisor->egress, fd_take(&briefing.proxy_variables));
    if (staging_begin(&supervisor->staging, request, &supervisor->plan, supervisor->result->id, err) < 0 ||
        review_begin(&supervisor->review, &supervisor->plan, request->caller->state, err) < 0 ||
        planted_begin(&supervisor->planted, &supervisor->plan, supervisor->classifier.host_root, err) < 0)
        return -1;
    return briefing.count ? start_inspecting_gateway(supervisor, &briefing, err) : 0;
}

static void note_enforcement(struct supervisor *supervisor)
{
    static const char *const audit[WATCH_LEVELS] = {
        [WATCH_NOTHING] = "no-listener", [WATCH_REFUSALS] = "no-ptrace", [WATCH_NETWORK] = "off",
        [WATCH_WRITES] = "writes",       [WATCH_READS] = "full",         [WATCH_LOOKS] = "full"};
    supervisor->result->enforcement = (struct enforcement){
        .landlock_abi = supervisor->classifier.landlock_abi,
        .limits = limiter_cgroup(supervisor->site->limiter) < 0 ? "watchdog" : "cgroup",
        .audit = audit[supervisor->site->jail.level],
        .proxy = supervisor->request->replay ? NULL : egress_proxy_source(supervisor->egress),
    };
}

/* The jail's PATH has only what it can see, so "not found" may be the policy's doing, and unwatched. */
static void explain_missing_command(struct supervisor *supervisor)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = supervisor->request->argv[0], *path = getenv("PATH");
    char *rest = path && !strchr(name, '/') ? arena_copy(&arena, path) : NULL;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        if (directory[0] != '/')
            continue;
        struct access access = {.kind = ACCESS_EXEC, .path = path_join(&arena, directory, name)};
        struct finding finding;
        if (supervisor->result->violations.count == 0 && faccessat(AT_FDCWD, access.path, X_OK, 0) == 0 &&
            classify_access(&supervisor->classifier, &access, &finding) != VERDICT_NONE)
            violations_add(&supervisor->result->violations, &finding);
    }
}

/* Every process of the tool's is dead. */
static void collect(struct supervisor *supervisor)
{
    struct result *result = supervisor->result;
    result->wall_us = clock_now_us() - supervisor->started_us;
    observer_join(&supervisor->observer);
    tracer_stop(&supervisor->tracer);
    limiter_finish(supervisor->site->limiter, &supervisor->reaped);
    supervisor->delivery = delivery_await(supervisor);
    review_stop(supervisor->review);
    git_pruner_sweep(&supervisor->git.pruner, &result->violations);
    sweep_absent_names(&(struct sweep){.plan = &supervisor->plan,
                                       .checked = git_writer_made(&supervisor->git.writer),
                                       .touched = &supervisor->touched,
                                       .was_watched = supervisor->site->jail.level >= WATCH_NETWORK,
                                       .log = &result->violations,
                                       .notices = &result->notices});
    if (result->outcome == OUTCOME_EXEC_FAILED && result->error.code == ENOENT)
        explain_missing_command(supervisor);
    result->usage = limiter_usage(supervisor->site->limiter);
    result->traffic = egress_traffic(supervisor->egress);
    files_left_keep(supervisor);
    arena_free(&supervisor->observer.moves.arena);
    mask_watch_join(&supervisor->mask_watch);
}

static int start_traced(struct supervisor *supervisor, struct jail_spec spec, int *sockets, struct error *err)
{
    struct jail *jail = &supervisor->site->jail;
    const struct policy *policy = supervisor->request->policy;
    if (tracer_start(&supervisor->tracer, jail->pid, &policy->syscalls, err) < 0)
        return -1;
    jail->is_traced = supervisor->tracer != NULL;
    int status = jail_start(jail, policy, spec, sockets, &supervisor->interruption, err);
    /* Where ptrace is not watched, the tracer would stand in a debugger's way. */
    if (status < 0 || jail->level < WATCH_NETWORK)
        tracer_stop(&supervisor->tracer);
    return status;
}

/* Returns whether the tool's process got as far as its exec. */
static bool run_jail(struct supervisor *supervisor, struct error *err)
{
    const struct call_request *request = supervisor->request;
    const struct streams *streams = &supervisor->streams;
    struct jail_spec spec = {
        .plan = &supervisor->plan,
        .network = &supervisor->network,
        .layers = supervisor->staging.layers,
        .reviews = supervisor->review != NULL,
        .traps = review_traps(supervisor->review),
        .argv = request->argv,
        .stdio = {streams->tool[0], streams->tool[1], streams->tool[2]},
        .terminal = streams->interactive ? &streams->terminal : NULL,
        .also_watched = git_watch_kinds(&supervisor->plan, request->policy),
        .processes = limiter_process_rlimit(supervisor->site->limiter),
        .landlock_abi = supervisor->classifier.landlock_abi,
    };
    /* Absent names and hard links are guarded by the observer, whatever the log is to have. */
    if (plan_writes_to_host(&supervisor->plan))
        spec.traps.level = MAX(spec.traps.level, WATCH_WRITES);
    spec.traps.sysinfo = supervisor->plan.visible_memory != 0;
    if (spec.layers)
        spec.also_watched |= 1U << CALL_RENAME;
    int *sockets = arena_alloc(&supervisor->plan.arena, supervisor->network.socket_count * sizeof *sockets);

    staging_await_clock(&supervisor->staging);
    if (start_traced(supervisor, spec, sockets, err) < 0) {
        note_interruption(supervisor, err);
        limiter_explain_failure(supervisor->site->limiter, err);
        return false;
    }
    supervisor->classifier.jail_root = supervisor->site->jail.handles[JAIL_ROOT];
    note_enforcement(supervisor);
    supervisor_run(supervisor, sockets);
    collect(supervisor);
    return true;
}

/* What a staged tool has left can change the outcome, and the outcome decides what becomes of it. */
static void conclude(struct supervisor *supervisor, const struct error *trouble)
{
    struct staging *staging = &supervisor->staging;
    struct error unreadable, unsearched;
    if (project_end_search(supervisor, &unsearched) < 0)
        trouble = &unsearched;
    if (staging->active) {
        jail_destroy(&supervisor->site->jail); /* Its descriptors keep the overlay mounted. */
        if (staging_read(staging, &supervisor->plan, &supervisor->git.writer,
                         supervisor->request->policy->limits.disk, &supervisor->result->violations,
                         &unreadable) < 0)
            trouble = &unreadable;
    }
    if (review_read(supervisor->review, &supervisor->result->violations, &unreadable) < 0)
        trouble = &unreadable;
    supervisor_conclude(supervisor, trouble);
    if (staging->active)
        staging_settle(staging, supervisor->request, supervisor->result);
    staging_hold_reviewed(staging, supervisor->review, supervisor->request, supervisor->result);
    project_end_hold(supervisor);
    explain_result(supervisor->result, &supervisor->plan, supervisor->request->argv);
}

static void run_with_streams(struct supervisor *supervisor)
{
    const struct call_request *request = supervisor->request;
    struct result *result = supervisor->result;
    sigset_t taken, blocked, before;
    supervisor_signals(&taken);
    /* Input from a terminal that is not ours then fails, rather than stopping the supervisor. */
    blocked = taken;
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    supervisor->signals.fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    int code = supervisor->signals.fd < 0 ? errno : 0;

    bool ran = false;
    if (streams_open(&supervisor->streams, request->pass_through, request->join_stderr,
                     request->capture ? result->output : NULL, &result->error) == 0) {
        streams_set_interjector(&supervisor->streams, request->pass_through ? request->interjector : NULL);
        if (code)
            error_format(&result->error, code, "signalfd");
        else
            ran = run_jail(supervisor, &result->error);
    }
    if (!ran)
        jail_destroy(&supervisor->site->jail);

    struct error trouble;
    bool lost = streams_finish(&supervisor->streams, supervisor_is_impatient, supervisor, &trouble) < 0;
    if (ran)
        conclude(supervisor, lost ? &trouble : NULL);
    supervisor_is_impatient(supervisor); /* There is no tool left to take a signal. */
    fd_close(&supervisor->signals.fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void call_run(struct result *result, const struct call_request *request)
{
    if (!approval_obtain(request)) {
        result->outcome = OUTCOME_NEEDS_APPROVAL;
        return;
    }
    struct site own = SITE_NONE;
    struct supervisor supervisor = {.request = request,
                                    .result = result,
                                    .site = request->site ? request->site : &own,
                                    .classifier.host_root = -1,
                                    .started_us = clock_now_us()};
    supervisor.interruption = interruption_of(&supervisor);
    result->violations.policy = &request->policy->audit;
    result->output[0].limit = result->output[1].limit = request->policy->limits.output;
    if (prepare(&supervisor, &result->error) == 0)
        run_with_streams(&supervisor);

    result->violations.added = NULL;
    result->notices.added = NULL;
    site_destroy(&own);
    egress_destroy(supervisor.egress);
    review_free(supervisor.review);
    staging_end(&supervisor.staging, request);
    fd_close(&supervisor.classifier.host_root);
    git_watch_free(&supervisor.git);
    touched_free(&supervisor.touched);
    mask_watch_free(&supervisor.mask_watch);
    hard_links_free(&supervisor.links);
    planted_free(&supervisor.planted);
    plan_free(&supervisor.plan);
}
