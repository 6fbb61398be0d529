/* tooljail run --session: finds the session, or starts it, and says what the call asks of it. */
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/policy/merge.h"
#include "lib/result/describe.h"
#include "programs/tooljail/run.h"
#include "programs/tooljail/run_attached.h"
#include "programs/tooljail/session_print.h"
#include "sandbox/plan/host.h"
#include "sandbox/session/registry.h"
#include "sandbox/session/start.h"

enum {
    RETRY_MS = 5,
    BUSY_TIMEOUT_US = 60 * 1000 * 1000 /* one that is ending may have many files to keep */
};

/* Moves the overrides that are this call's alone from the policy's request to the session's. */
static int take_own_overrides(struct run_command *run, struct error *err)
{
    struct session_request *request = &run->session.request;
    struct override_list *overrides = &run->settings.policy.overrides, kept = {0};
    struct policy own = {.limits = request->options.limits};
    run->session.names_policy = run->settings.policy.names.count;
    for (size_t i = 0; i < overrides->count; i++) {
        const struct override *override = &overrides->items[i];
        struct source source = {&run->arena, override->flag, run->caller.cwd, run->caller.real_home};
        bool is_own = strcmp(override->key, "env.set") == 0 || strcmp(override->key, "limits.wall_time") == 0;
        if (!is_own)
            LIST_ADD(&run->arena, &kept, *override);
        if (!is_own && strcmp(override->key, "limits.memory") != 0)
            run->session.names_policy = true;
        else if (merge_override(&own, override->key, override->value, &source, err) < 0)
            return -1;
    }
    *overrides = kept;
    request->options.limits = own.limits;
    for (size_t i = 0; i < own.env.set.count; i++)
        LIST_ADD(&run->arena, &request->env,
                 arena_printf(&run->arena, "%s=%s", own.env.set.items[i].name, own.env.set.items[i].value));
    return 0;
}

static int load_policy(struct run_command *run, struct error *err)
{
    if (run->result.policy)
        return 0;
    int status = policy_load(&run->policy, &run->settings.policy, err);
    run->result.policy_name = run->policy.name;
    if (status < 0)
        return -1;
    run->result.policy = &run->policy;
    struct session_request *request = &run->session.request;
    if (request->options.limits.wall_ms != SESSION_LIMIT_SAME)
        run->policy.limits.wall_ms = MAX(run->policy.limits.wall_ms, request->options.limits.wall_ms);
    if (run->session.names_policy) {
        request->policy = session_policy_text(&run->arena, &run->policy);
        request->options.policy_limits = run->policy.limits;
    }
    return 0;
}

static bool is_live(const struct run_command *run)
{
    return member_is_true(run->session.record, "is_live");
}

static void read_record(struct run_command *run)
{
    json_decref(run->session.record);
    run->session.record = session_read_record(run->caller.state, run->settings.session);
}

/* Until its jail is built, a session's record does not say where a link could redirect our own files. */
static int await_built(struct run_command *run, struct error *err)
{
    uint64_t deadline_us = clock_now_us() + BUSY_TIMEOUT_US;
    for (; is_live(run) && !json_object_get(run->session.record, "writable"); read_record(run)) {
        if (clock_now_us() > deadline_us)
            return error_set(err, 0, "the session '%s' has not started within a minute",
                             run->settings.session);
        poll(NULL, 0, RETRY_MS);
    }
    return 0;
}

int run_session_prepare(struct run_command *run, struct error *err)
{
    const struct run_command_options *settings = &run->settings;
    if (session_check_name(settings->session, err) < 0)
        return error_context(err, "--session");
    run->session.request = session_request_of(SESSION_RUN);
    read_record(run);
    if (take_own_overrides(run, err) < 0 ||
        ((settings->result || settings->log) && await_built(run, err) < 0))
        return -1;
    return run->session.names_policy || !is_live(run) ? load_policy(run, err) : 0;
}

/* The record's workdir, if the caller is in it. JSON has lost any bytes that are not UTF-8, and this has not.
 */
static const char *workdir_above_caller(struct run_command *run)
{
    char *directory = arena_copy(&run->arena, run->caller.cwd);
    do {
        AUTO_JSON json_t *text = text_json(directory);
        if (json_equal(text, json_object_get(run->session.record, "workdir")))
            return directory;
    } while (path_to_parent(directory));
    return NULL;
}

/* Sets the request's workdir, which the session checks against its own, and where the tool starts. */
static int choose_directories(struct run_command *run, struct error *err)
{
    const struct run_command_options *settings = &run->settings;
    struct session_request *request = &run->session.request;
    request->workdir = settings->workdir ? NULL : workdir_above_caller(run);
    request->cwd = request->workdir ? run->caller.cwd : NULL;
    if (!request->workdir && !settings->workdir && is_live(run))
        return error_set(err, 0,
                         "the session '%s' works in %s, and the current directory %s is not beneath that; "
                         "change to it, name it with -C, or use another session",
                         settings->session, member_text(run->session.record, "workdir"), run->caller.cwd);
    if (!request->workdir) {
        struct host host;
        if (host_open(&host, &run->arena, &run->caller, settings->workdir, NULL, err) < 0)
            return -1;
        fd_close(&host.root);
        request->workdir = host.writable.items[0];
    }
    if (settings->cwd)
        request->cwd = path_join(&run->arena, request->workdir, settings->cwd);
    return 0;
}

static int regular_log(const struct run_command *run)
{
    struct stat status;
    return run->events.fd >= 0 && fstat(run->events.fd, &status) == 0 && S_ISREG(status.st_mode)
               ? run->events.fd
               : -1;
}

static void fill_request(struct run_command *run)
{
    struct session_request *request = &run->session.request;
    request->id = run->result.id;
    for (char *const *word = run->request.argv; *word; word++)
        LIST_ADD(&run->arena, &request->argv, *word);
    for (char **pair = environ; *pair; pair++)
        LIST_ADD(&run->arena, &request->caller_env, *pair);
    request->own_files = run->request.own_files;
    request->late_log = regular_log(run);
    request->options.captures = run->request.capture;
    request->options.answers = prompt_is_possible();
    request->options.is_caller_trusted = true;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        request->options.soft_open_files = files.rlim_cur;
    request->options.approval = run->settings.approve ? SESSION_APPROVED_BY_FLAG : SESSION_NOT_APPROVED;
}

/* Asks at the terminal, if there is one. A yes is logged by the session. */
static bool obtain_approval(struct run_command *run, const char *policy, uint64_t timeout_ms)
{
    struct session_request *request = &run->session.request;
    struct ask ask = {
        .op = "run", .target = call_command_line(&run->arena, run->request.argv), .rule = "approval"};
    const char *question =
        arena_printf(&run->arena, "under the policy '%s', in %s, in the session '%s', run %s ?", policy,
                     request->workdir, run->settings.session, ask.target);
    enum prompt_answer answer = PROMPT_NO_TERMINAL;
    if (request->options.answers && decision_log_ask(&run->events, &ask, timeout_ms))
        answer = prompt_ask(question, false, timeout_ms);
    if (answer == PROMPT_YES)
        request->options.approval = SESSION_APPROVED_BY_TERMINAL;
    else
        decision_log(&run->events, &ask, decision_of_prompt(answer));
    return answer == PROMPT_YES;
}

/* RECORD is that of the session before. */
static const char *describe_restart(struct arena *arena, const json_t *record)
{
    struct result left = result_from_json(arena, json_object_get(record, "result"));
    const char *text = arena_printf(
        arena, "the session '%s' had ended %s, so this is a new one, without its processes and private files",
        member_text(record, "name"), member_text(record, "reason"));
    if (!json_is_object(json_object_get(record, "result")))
        return arena_printf(arena, "%s; it " SESSION_LOSS, text);
    if (left.violations.count)
        text =
            arena_printf(arena, "%s; the first of its %zu late violations: %s", text, left.violations.count,
                         describe_violation_briefly(arena, &left.violations.items[0]));
    for (size_t i = 0; i < left.notices.count; i++)
        text = arena_printf(arena, "%s; %s", text, left.notices.items[i].message);
    const char *changes = describe_changes(arena, &left);
    return *changes ? arena_printf(arena, "%s; %s", text, changes) : text;
}

static int refuse_other_policy(const struct run_command *run, struct error *err)
{
    const json_t *record = run->session.record;
    return error_set(
        err, 0,
        "the session '%s' ended %s, and this call would start it again without the options that "
        "gave it its policy ('%s'); give those again, or forget it with: tooljail session stop %s",
        run->settings.session, member_text(record, "reason"), member_text(record, "policy"),
        run->settings.session);
}

/*
 * OPTION is one that only a session's start takes, and GIVEN its path or NULL. A new start without it would
 * leave the cgroup, or reach the real network in place of a replay; one with --record would overwrite that.
 */
static int check_start_option(struct run_command *run, const char *option, const char *given,
                              struct error *err)
{
    const json_t *record = run->session.record;
    const char *name = run->settings.session, *had = member_string(record, option);
    AUTO_JSON json_t *path = given ? text_json(path_join(&run->arena, run->caller.cwd, given)) : NULL;
    bool repeats = json_equal(path, json_object_get(record, option));
    if (is_live(run) && given && !repeats)
        return error_set(
            err, 0,
            "--%s is for the call that starts a session, and '%s' is running without that path; leave it out",
            option, name);
    if (!is_live(run) && had && (!repeats || strcmp(option, "record") == 0))
        return error_set(
            err, 0, "the session '%s' ended %s, and had --%s %s; forget it with: tooljail session stop %s",
            name, member_text(record, "reason"), option, had, name);
    return 0;
}

/* The call's --memory, or else that of the session before, so that a new start is never silently wider. */
static uint64_t memory_to_keep(const struct run_command *run)
{
    uint64_t given = run->session.request.options.limits.memory;
    if (given == SESSION_LIMIT_SAME)
        return member_count(run->session.record, "memory");
    return given == UNLIMITED ? 0 : given;
}

/* Returns the connection. Fails with EEXIST if another caller was quicker. */
static int start(struct run_command *run, struct error *err)
{
    struct session_request *request = &run->session.request;
    if (member_is_true(run->session.record, "has_options") && !run->session.names_policy)
        return refuse_other_policy(run, err);
    if (load_policy(run, err) < 0)
        return -1;
    uint64_t memory = memory_to_keep(run);
    if (memory)
        run->policy.limits.memory = MIN(run->policy.limits.memory, memory);
    if (run->policy.approval != APPROVAL_NONE && request->options.approval == SESSION_NOT_APPROVED &&
        !obtain_approval(run, run->policy.name, run->policy.ask_timeout_ms)) {
        run->result.outcome = OUTCOME_NEEDS_APPROVAL;
        return error_set(err, 0, "not approved");
    }
    caller_find_name(&run->caller, &run->arena);
    struct call_request jail = {.policy = &run->policy,
                                .caller = &run->caller,
                                .argv = run->request.argv,
                                .workdir = request->workdir,
                                .cgroup_dir = run->settings.cgroup,
                                .record = run->settings.record,
                                .replay = run->settings.replay,
                                .own_files = run->request.own_files};
    /* Only a workdir that is named may be the home. */
    if (!run->settings.workdir && strcmp(request->workdir, run->caller.cwd) == 0)
        jail.workdir = NULL;
    struct session_config config = {.name = run->settings.session,
                                    .request = &jail,
                                    .has_options = run->session.names_policy,
                                    .memory = memory,
                                    .outlives_starter = true,
                                    .log = request->late_log};
    result_make_id(config.id);
    struct session_started started;
    if (session_start(&started, &config, err) < 0)
        return -1;
    if (started.previous)
        request->restart = describe_restart(&run->arena, started.previous);
    json_decref(started.previous);
    json_decref(run->session.record);
    run->session.record = json_pack("{ss so}", "id", config.id, "policy", text_json(run->policy.name));
    return started.connection;
}

/* Returns the connection. Fails with EALREADY if the session is just starting or ending. */
static int join_or_start(struct run_command *run, struct error *err)
{
    bool joins = is_live(run);
    if (joins && !json_object_get(run->session.record, "workdir"))
        return error_set(err, EALREADY, "it has no workdir yet");
    if (check_start_option(run, "cgroup", run->settings.cgroup, err) < 0 ||
        check_start_option(run, "record", run->settings.record, err) < 0 ||
        check_start_option(run, "replay", run->settings.replay, err) < 0 || choose_directories(run, err) < 0)
        return -1;
    int connection = joins ? session_connect(run->caller.state, run->settings.session, err) : start(run, err);
    if (connection < 0 && err->code == (joins ? ENOENT : EEXIST))
        err->code = EALREADY;
    return connection;
}

static bool awaits_approval(const struct run_command *run)
{
    const struct session_options *options = &run->session.request.options;
    return outcome_from_json(run->session_result) == OUTCOME_NEEDS_APPROVAL && options->answers &&
           options->approval == SESSION_NOT_APPROVED;
}

/* Fails with EALREADY if nothing was run, and another attempt may do better. */
static int attempt(struct run_command *run, struct error *err)
{
    bool joins = is_live(run);
    AUTO_FD int connection = join_or_start(run, err);
    if (connection < 0)
        return -1;
    if (run_attached(run, connection, err) < 0) {
        if (joins && err->code == EPIPE)
            err->code = EALREADY;
        return -1;
    }
    /* A call that loads no policy learns only now that it must ask. */
    const json_t *timeout = json_object_get(run->session.record, "ask_timeout_ms");
    if (!awaits_approval(run) ||
        !obtain_approval(run, member_text(run->session_result, "policy"),
                         json_is_integer(timeout) ? (uint64_t)json_integer_value(timeout) : UNLIMITED))
        return 0;
    json_decref(run->session_result);
    run->session_result = NULL;
    return error_set(err, EALREADY, "approved");
}

void run_session_call(struct run_command *run)
{
    struct error *err = &run->result.error;
    fill_request(run);
    for (uint64_t deadline_us = 0; attempt(run, err) < 0 && err->code == EALREADY; read_record(run)) {
        if (!deadline_us)
            deadline_us = clock_now_us() + BUSY_TIMEOUT_US;
        if (clock_now_us() > deadline_us) {
            error_prepend(err, "the session '%s' has neither started nor ended within a minute",
                          run->settings.session);
            return;
        }
        poll(NULL, 0, RETRY_MS);
    }
}
