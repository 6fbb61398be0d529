/* Creates a sandbox and destroys it, in the order that each part needs. */
#include "sandbox/supervisor/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/path.h"
#include "lib/policy/http.h"
#include "sandbox/jail/landlock.h"
#include "sandbox/monitor/git_watch.h"
#include "sandbox/staging/recovery.h"
#include "sandbox/supervisor/gateway_config.h"
#include "sandbox/supervisor/trigger.h"

void sandbox_note_interruption(struct result *result, const struct interruption *interruption)
{
    if (result->error.code != ECANCELED)
        return;
    while (sigtimedwait(&interruption->signals, NULL, &(struct timespec){0}) > 0)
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

/* The signals are blocked only here, so that they still end a wait for a lock or the like. */
static int plan_interruptibly(struct plan *plan, const struct plan_request *wanted, struct result *result)
{
    sigset_t before;
    sigprocmask(SIG_BLOCK, &wanted->interruption->signals, &before);
    int status = plan_build(plan, wanted, &result->error);
    if (status == 0)
        status = interruption_check(wanted->interruption, &result->error);
    if (status < 0)
        sandbox_note_interruption(result, wanted->interruption);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

/*
 * No jail may replace a program that runs outside one: a gateway starts at a moment of the tool's choosing,
 * and this program and init at the next call.
 */
static int list_programs(struct string_list *out, struct arena *arena, const char *gateway, struct error *err)
{
    char self[PATH_MAX], init[PATH_MAX];
    if (helper_self(self, err) < 0 || helper_find(init, INIT_PROGRAM, err) < 0)
        return -1;
    LIST_ADD(arena, out, arena_copy(arena, self));
    LIST_ADD(arena, out, arena_copy(arena, init));
    LIST_ADD(arena, out, gateway);
    LIST_ADD(arena, out, arena_printf(arena, "%s-http", gateway));
    helper_list_beside(out, arena, self);
    if (strncmp(self, gateway, (size_t)(path_name(gateway) - gateway)) != 0)
        helper_list_beside(out, arena, gateway);
    return 0;
}

static int plan_jail_and_egress(struct sandbox *sandbox, struct gateway_config *gateway_config,
                                const struct interruption *interruption, struct result *result)
{
    struct error *err = &result->error;
    const struct call_request *request = sandbox->request;
    struct arena *arena = &gateway_config->arena;
    struct plan_request wanted = {.policy = request->policy,
                                  .caller = request->caller,
                                  .workdir = request->workdir,
                                  .cwd = request->cwd,
                                  .hidden = request->hidden,
                                  .root = request->root,
                                  .own_files = gateway_config->own_files,
                                  .secret_files = gateway_config->secret_files,
                                  .stand_ins = gateway_config->stand_ins,
                                  .own_ca = gateway_config->count > 0,
                                  .foresees_scripts = sandbox->may_have_tripwire,
                                  .environment = environ,
                                  .client_environment = request->client_environment,
                                  .argv = request->argv,
                                  .resolver = NETWORK_RESOLVER,
                                  .lasts = request->is_session,
                                  .interruption = interruption};
    char gateway[PATH_MAX];
    if (helper_find(gateway, "tooljail-gateway", err) < 0 ||
        list_programs(&wanted.own_files, arena, gateway, err) < 0 ||
        plan_interruptibly(&sandbox->plan, &wanted, result) < 0)
        return -1;
    struct network_policy reachable = http_with_mocked_hosts(&sandbox->plan.arena, &request->policy->network);
    if (network_plan_build(&sandbox->network, &sandbox->plan.arena, &reachable, err) < 0)
        return -1;
    for (size_t i = 0; i < gateway_config->traces.count; i++)
        LIST_ADD(&sandbox->plan.arena, &sandbox->secrets, gateway_config->traces.items[i]);
    if (request->is_session)
        network_plan_let_grow(&sandbox->network);
    return egress_create(&sandbox->egress, &request->policy->network, &sandbox->network,
                         arena_printf(arena, "%s%s", gateway, gateway_config->count ? "-http" : ""),
                         fd_take(&gateway_config->proxy_variables), err);
}

static int choose_landlock(const struct policy *policy, int *abi, struct error *err)
{
    *abi = landlock_probe(err);
    if (*abi || !(policy->require & REQUIRE_LANDLOCK))
        return 0;
    return error_advise(err, "or, to rely on the mounts alone, put `require: {replace: []}` in the policy");
}

/* All that can refuse the call before its jail is built. Meanwhile init makes the namespaces. */
static int prepare(struct sandbox *sandbox, const struct interruption *interruption, struct result *result)
{
    struct error *err = &result->error;
    const struct call_request *request = sandbox->request;
    const struct policy *policy = request->policy;
    struct prepared_jail_settings settings = prepared_jail_settings_of(policy);
    if (request->is_session)
        settings.use = request->outlives_starter ? LIMITER_FOR_DETACHED_SESSION : LIMITER_FOR_SESSION;
    if (prepared_jail_ensure(sandbox->prepared, settings, request->caller, request->cgroup_dir, err) < 0)
        return -1;
    AUTO_GATEWAY_CONFIG struct gateway_config gateway_config = GATEWAY_CONFIG_EMPTY;
    sandbox->may_have_tripwire = trigger_allows_tripwire(policy);
    sandbox->classifier.plan = &sandbox->plan;
    sandbox->classifier.uid = request->caller->uid;
    sandbox->classifier.gid = request->caller->gid;
    sandbox->classifier.host_root = open("/", O_PATH | O_CLOEXEC);
    clock_gettime(CLOCK_REALTIME_COARSE, &sandbox->classifier.started);
    if (sandbox->classifier.host_root < 0)
        return error_set(err, errno, "open /");
    /* No call should see half of a commit. */
    if (recovery_finish(request->caller->state, request->workdir ? request->workdir : ".", err) < 0)
        return -1;
    if (choose_landlock(policy, &sandbox->classifier.landlock_abi, err) < 0 ||
        gateway_config_gather(&gateway_config, request, err) < 0 ||
        plan_jail_and_egress(sandbox, &gateway_config, interruption, result) < 0)
        return -1;
    if (staging_begin(&sandbox->staging, request, &sandbox->plan, result->id, err) < 0 ||
        review_begin(&sandbox->review, &sandbox->plan, request->caller->state, err) < 0 ||
        planted_begin(&sandbox->planted, &sandbox->plan, sandbox->classifier.host_root, err) < 0)
        return -1;
    if (!gateway_config.count)
        return 0;
    /* This gateway cannot wait for the first packet, since the jail is built with the CA that it makes. */
    if (egress_spawn(sandbox->egress, err) < 0)
        return -1;
    return gateway_config_deliver(&gateway_config, sandbox->egress->control.fd, &sandbox->plan, err);
}

struct filter_request sandbox_filter(const struct sandbox *sandbox, bool needs_reads)
{
    const struct call_request *request = sandbox->request;
    struct filter_request filter = {.policy = request->policy,
                                    .host_root = request->caller->host_root,
                                    .also_watched = git_watch_kinds(&sandbox->plan, request->policy),
                                    .traps = review_traps(sandbox->review)};
    /* Absent names and hard links are guarded by the observer, whatever the log is to have. */
    if (plan_writes_to_host(&sandbox->plan))
        filter.traps.level = watch_union(filter.traps.level, WATCH_WRITES);
    filter.traps.sysinfo = sandbox->plan.visible_memory != 0;
    filter.traps.tripwire = sandbox->jail->has_tripwire;
    if (sandbox->staging.layers)
        filter.also_watched |= 1U << CALL_RENAME;
    filter.hears_reads = sandbox->jail->has_tripwire && trigger_tripwire_suits(sandbox, &filter, needs_reads);
    return filter;
}

static int build(struct sandbox *sandbox, struct error *err)
{
    struct filter_request filter = sandbox_filter(sandbox, sandbox->plan.may_run_scripts);
    struct jail_config config = {.plan = &sandbox->plan,
                                 .network = &sandbox->network,
                                 .layers = sandbox->staging.layers,
                                 .landlock_abi = sandbox->classifier.landlock_abi,
                                 .seeded = sandbox->request->policy->seed.given,
                                 .reviews = sandbox->review != NULL,
                                 .is_session = sandbox->request->is_session,
                                 .wants_tripwire = trigger_wants_tripwire(sandbox, &filter)};
    sandbox->sockets =
        arena_alloc(&sandbox->plan.arena, sandbox->network.socket_count * sizeof *sandbox->sockets);
    /* Files are stamped by a clock that lags by up to a tick. Any change must be later than the beginning. */
    if (sandbox->staging.active)
        files_await_clock(sandbox->staging.stage.window.began);
    return jail_build(sandbox->jail, &config, sandbox->sockets, err);
}

int sandbox_create(struct sandbox *out, const struct call_request *request,
                   const struct interruption *interruption, struct result *result)
{
    *out =
        (struct sandbox){.request = request, .own_prepared = PREPARED_JAIL_NONE, .classifier.host_root = -1};
    out->prepared = request->prepared ? request->prepared : &out->own_prepared;
    out->jail = &out->prepared->jail;
    if (prepare(out, interruption, result) < 0)
        return -1;
    return build(out, &result->error);
}

void sandbox_destroy(struct sandbox *sandbox)
{
    tripwire_free(sandbox->tripwire);
    prepared_jail_destroy(&sandbox->own_prepared);
    egress_destroy(sandbox->egress);
    review_free(sandbox->review);
    staging_end(&sandbox->staging, sandbox->request);
    fd_close(&sandbox->classifier.host_root);
    planted_free(&sandbox->planted);
    plan_free(&sandbox->plan);
}
