/* Runs one command in a sandbox: starts it, and once it has ended collects its result. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/sweep.h"
#include "sandbox/supervisor/explain.h"
#include "sandbox/supervisor/supervisor.h"
#include "sandbox/supervisor/trigger.h"

enum {
    LEAST_WAIT_US = 1000 * 1000 /* however the call ends, so that its last lookups and refusals are logged */
};

struct enforcement sandbox_enforcement(const struct sandbox *sandbox, bool hears_reads)
{
    static const char *const audit[WATCH_LEVELS] = {
        [WATCH_NOTHING] = "no-listener", [WATCH_REFUSALS] = "no-ptrace", [WATCH_NETWORK] = "off",
        [WATCH_WRITES] = "writes",       [WATCH_READS] = "full",         [WATCH_STATS] = "full"};
    const char *reads = hears_reads ? "tripwire" : "trap";
    return (struct enforcement){
        .landlock_abi = sandbox->classifier.landlock_abi,
        .limits = limiter_cgroup(sandbox->prepared->limiter) < 0 ? "watchdog" : "cgroup",
        .audit = audit[sandbox->jail->level],
        .reads = watch_traps_reads(sandbox->jail->level) ? reads : NULL,
        .proxy = sandbox->request->replay ? NULL : egress_proxy_source(sandbox->egress),
    };
}

void sandbox_explain_missing(const struct sandbox *sandbox, const char *command, struct violations *log)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = getenv("PATH");
    char *rest = path && !strchr(command, '/') ? arena_copy(&arena, path) : NULL;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        if (directory[0] != '/')
            continue;
        struct access access = {.kind = ACCESS_EXEC, .path = path_join(&arena, directory, command)};
        struct finding finding;
        if (log->count == 0 && faccessat(AT_FDCWD, access.path, X_OK, 0) == 0 &&
            classify_access(&sandbox->classifier, &access, &finding) != VERDICT_NONE)
            violations_add(log, &finding);
    }
}

/* For the gateway to deliver what the tool sent. */
static enum delivery_end wait_for_gateway(struct supervisor *supervisor, uint64_t began_us)
{
    if (egress_await(supervisor->sandbox->egress, -1, began_us + LEAST_WAIT_US))
        return DELIVERY_FINISHED;
    /* A terminal in raw mode would make no signal of Ctrl-C. */
    streams_restore_terminal(&supervisor->streams);
    uint64_t deadline_us = supervisor->command->interruption.deadline_us;
    if (!deadline_us)
        deadline_us = UINT64_MAX;
    while (!supervisor->interrupted && !supervisor->ended_by_violation &&
           !supervisor_stops_waiting(supervisor)) {
        if (egress_await(supervisor->sandbox->egress, supervisor->signals.fd, deadline_us))
            return DELIVERY_FINISHED;
        if (clock_now_us() >= deadline_us)
            return DELIVERY_OUT_OF_TIME;
    }
    return DELIVERY_INTERRUPTED;
}

/* Returns with the gateway gone, and its last reports taken. */
static void finish_network(struct supervisor *supervisor)
{
    uint64_t began_us = clock_now_us();
    egress_drain(supervisor->sandbox->egress);
    supervisor->delivery = wait_for_gateway(supervisor, began_us);
    egress_finish(supervisor->sandbox->egress);
    supervisor->result->wall_us += clock_now_us() - began_us;
}

void supervisor_collect(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct result *result = supervisor->result;
    result->wall_us = clock_now_us() - supervisor->command->started_us;
    observer_join(&supervisor->observer);
    tripwire_listen(sandbox->tripwire, NULL);
    tracer_stop(&supervisor->tracer);
    limiter_finish(sandbox->prepared->limiter, &supervisor->reaped);
    finish_network(supervisor);
    review_stop(sandbox->review);
    git_pruner_sweep(&supervisor->git.pruner, &result->violations);
    sweep_absent_names(
        &(struct sweep){.plan = &sandbox->plan,
                        .checked = git_writer_made(&supervisor->git.writer, &sandbox->plan.arena),
                        .touched = &supervisor->touched,
                        .was_watched = watch_traps_network(sandbox->jail->level),
                        .log = &result->violations,
                        .notices = &result->notices});
    if (result->outcome == OUTCOME_EXEC_FAILED && result->error.code == ENOENT)
        sandbox_explain_missing(sandbox, supervisor->command->argv[0], &result->violations);
    result->usage = limiter_usage(sandbox->prepared->limiter);
    files_left_keep(supervisor);
    mask_watch_join(&supervisor->mask_watch);
    if (supervisor->hears_reads && !sandbox->request->is_session)
        trigger_log_copies_read(sandbox, &result->violations);
}

static int start_traced(struct supervisor *supervisor, struct error *err)
{
    struct sandbox *sandbox = supervisor->sandbox;
    const struct policy *policy = sandbox->request->policy;
    const struct streams *streams = &supervisor->streams;
    struct jail *jail = sandbox->jail;
    struct jail_command command = {
        .argv = supervisor->command->argv,
        .environment = (char *const *)sandbox->plan.environment.items,
        .cwd = sandbox->plan.cwd,
        .stdio = {streams->tool[0], streams->tool[1], streams->tool[2]},
        .terminal = streams->interactive ? &streams->terminal : NULL,
        .processes = limiter_process_rlimit(sandbox->prepared->limiter),
        .open_files = policy->limits.open_files == UNLIMITED ? RLIM_INFINITY : policy->limits.open_files,
    };
    const struct interruption *interruption = &supervisor->command->interruption;
    if (tracer_start(&supervisor->tracer, jail->pid, &policy->syscalls, err) < 0)
        return -1;
    int status = trigger_start(sandbox, interruption, err);
    /* Only then is it known whether the tripwire is in place, and so which filter will do. */
    if (status == 0 && sandbox->tripwire)
        status = jail_await_built(jail, interruption, err);
    command.filter = sandbox_filter(sandbox, sandbox->plan.may_run_scripts);
    if (status == 0)
        status = jail_exec(jail, &command, supervisor->tracer != NULL, interruption, err);
    /* Where ptrace is not watched, the tracer would keep a debugger from attaching. */
    if (status < 0 || !watch_traps_network(jail->level))
        tracer_stop(&supervisor->tracer);
    supervisor->hears_reads = command.filter.hears_reads && supervisor->tracer;
    if (supervisor->hears_reads) {
        tripwire_listen(sandbox->tripwire, supervisor->tracer);
        trigger_forget_copies_read(sandbox);
    }
    return status;
}

/* Returns whether the tool's process got as far as its exec. */
static bool run_tool(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct result *result = supervisor->result;
    if (start_traced(supervisor, &result->error) < 0) {
        if (result->error.code == ECANCELED)
            result->wall_us = clock_now_us() - supervisor->command->started_us;
        sandbox_note_interruption(result, &supervisor->command->interruption);
        limiter_explain_failure(sandbox->prepared->limiter, &result->error);
        return false;
    }
    sandbox->classifier.jail_root = sandbox->jail->handles[JAIL_ROOT];
    result->enforcement = sandbox_enforcement(sandbox, supervisor->hears_reads);
    supervisor_run(supervisor);
    supervisor_collect(supervisor);
    return true;
}

/* What a staged tool has left can change the outcome, and the outcome decides what becomes of it. */
void supervisor_conclude(struct supervisor *supervisor, const struct error *late_error)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct staging *staging = &sandbox->staging;
    struct error read_error, search_error;
    if (project_end_search(supervisor, &search_error) < 0)
        late_error = &search_error;
    tripwire_stop(sandbox->tripwire);
    if (staging->active) {
        jail_destroy(sandbox->jail); /* Its descriptors keep the overlay mounted. */
        if (staging_read(staging, &sandbox->plan, &supervisor->git.writer,
                         sandbox->request->policy->limits.disk, &supervisor->result->violations,
                         &read_error) < 0)
            late_error = &read_error;
    }
    if (review_read(sandbox->review, &supervisor->result->violations, &read_error) < 0)
        late_error = &read_error;
    supervisor_finalize(supervisor, late_error);
    if (staging->active)
        staging_finalize(staging, sandbox->request, supervisor->result);
    staging_hold_reviewed(staging, sandbox->review, sandbox->request, supervisor->result);
    project_end_hold(supervisor);
}

static void run_with_streams(struct supervisor *supervisor)
{
    const struct sandbox_command *command = supervisor->command;
    struct result *result = supervisor->result;
    sigset_t handled, blocked, before;
    supervisor_signals(&handled);
    /* Input from a terminal that is not ours then fails, rather than stopping the supervisor. */
    blocked = handled;
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    supervisor->signals.fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    int code = supervisor->signals.fd < 0 ? errno : 0;

    int status = streams_open(&supervisor->streams, command, result->output, &result->error);
    if (status == 0 && code)
        status = error_set(&result->error, code, "signalfd");
    bool ran = status == 0 && run_tool(supervisor);
    if (!ran)
        jail_destroy(supervisor->sandbox->jail);

    struct error late_error;
    bool lost = streams_finish(&supervisor->streams, supervisor_stops_waiting, supervisor, &late_error) < 0;
    if (ran) {
        supervisor_conclude(supervisor, lost ? &late_error : NULL);
        explain_result(result, &supervisor->sandbox->plan, command->argv);
    }
    supervisor_stops_waiting(supervisor); /* There is no tool left to take a signal. */
    fd_close(&supervisor->signals.fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void sandbox_exec(struct sandbox *sandbox, const struct sandbox_command *command, struct result *result)
{
    struct supervisor supervisor = {.sandbox = sandbox, .command = command, .result = result};
    run_with_streams(&supervisor);
    result->violations.added = NULL;
    result->notices.added = NULL;
    supervisor_free(&supervisor);
}

void supervisor_free(struct supervisor *supervisor)
{
    git_watch_free(&supervisor->git);
    touched_free(&supervisor->touched);
    mask_watch_free(&supervisor->mask_watch);
    hard_links_free(&supervisor->links);
    arena_free(&supervisor->moves.arena);
}
