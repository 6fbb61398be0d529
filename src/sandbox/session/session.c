/* The life of a session's supervisor: it builds the jail, serves it, and deals with what it leaves. */
#include "sandbox/session/session.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/policy/quantity.h"
#include "sandbox/session/serve.h"
#include "sandbox/supervisor/survivors.h"
#include "sandbox/supervisor/trigger.h"

enum {
    SECOND_US = 1000 * 1000,
    LOCK_WAIT_US = 5 * 1000,
    DEFAULT_IDLE_MS = 3600 * 1000,
    TRIM_US = SECOND_US, /* from the last call to giving free memory back */
    REQUEST_WAIT_US = 10 * 1000 * 1000,
    GRACE_US = SECOND_US,         /* from SIGTERM to SIGKILL, and from there to killing init */
    DELIVERY_US = 10 * SECOND_US, /* for the gateway, and then for clients, to take what is left */
    OWN_EVENTS_MAX = 1000,
};

void session_wake(const struct session *session)
{
    eventfd_write(session->wake.fd, 1);
}

bool session_try_lock(struct session *session)
{
    uint64_t due_us = clock_now_us() + LOCK_WAIT_US;
    struct timespec due = {(time_t)(due_us / SECOND_US), (long)(due_us % SECOND_US * 1000)};
    return pthread_mutex_clocklock(&session->monitor_lock, CLOCK_MONOTONIC, &due) == 0;
}

static bool keep_own_event(void *owner, json_t *event)
{
    struct session *session = owner;
    if (json_array_size(session->own_events) == OWN_EVENTS_MAX)
        json_array_remove(session->own_events, 0);
    json_array_append(session->own_events, event);
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, event);
    return session->config->log < 0 || fd_write_all(session->config->log, line.data, line.length) == 0;
}

bool session_log_event(struct session *session, const char *type, json_t *fields)
{
    return events_write(&session->events, type, fields);
}

struct session_call *session_latest_call(const struct session *session)
{
    struct session_call *call, *lingering = NULL;
    TAILQ_FOREACH_REVERSE (call, &session->calls, session_calls, link) {
        if (call->tool && !session_call_has_returned(call))
            return call;
        if (!lingering && call->has_processes)
            lingering = call;
    }
    return lingering;
}

/* Those that have connected already are answered: their requests have not run, and they can be told so. */
static void stop_accepting(struct session *session)
{
    shutdown(session->claim->listener, SHUT_RD);
    session_connections_accept(session);
    session_claim_withdraw(session->claim, session->config->name);
    session->accepting.fd = -1;
    session->accepting.deadline_us = 0;
}

static void report_processes(struct session *session)
{
    AUTO_BUFFER struct buffer names = {0};
    survivors_name(&names, session->sandbox.jail->handles[JAIL_PROC]);
    if (names.length && !session->was_stopped)
        notices_printf(&session->result.notices, "processes_killed", NULL,
                       "the session's end killed what was running in it: %s", names.data);
}

void session_end(struct session *session, enum outcome outcome, const char *format, ...)
{
    if (session->phase != SESSION_SERVING)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = memory_format(format, arguments);
    va_end(arguments);
    error_format(&session->reason, 0, "%s", reason);
    session->phase = SESSION_TERMINATING;
    session->timer.deadline_us = clock_now_us() + GRACE_US;
    session_spare_discard(session);
    if (session->call_count)
        report_processes(session);

    struct error err;
    error_format(&err, 0, "the session ended %s", reason);
    struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link) {
        if (outcome == OUTCOME_SETUP_FAILED && !call->has_outcome && !session_call_has_returned(call))
            session_call_fail(call, &err);
        else
            session_call_end(call, OUTCOME_CANCELED, SIGTERM);
    }
}

static void on_init_report(void *owner)
{
    struct session *session = owner;
    struct jail *jail = session->sandbox.jail;
    struct jail_report report;
    session_limiter_check_cgroup(&session->limiter);
    if (!jail_receive(jail, &report))
        session_end(session, OUTCOME_SETUP_FAILED, "when its init was killed");
    else if (report.type == INIT_FAILED)
        session_end(session, OUTCOME_SETUP_FAILED, "when its jail failed: %s", report.error.message);
    else
        session->whole.reaped = report.usage;
    jail_kill(jail);
    while (session->launched.fd >= 0 && poll(&(struct pollfd){session->launched.fd, POLLIN, 0}, 1, 0) > 0)
        session_on_launched(session);
    session->phase = SESSION_DEAD;
    session->whole.reports.fd = session->launched.fd = -1;
    session->timer.deadline_us = 0;
    session->starting = NULL;
    session_spare_discard(session);
    struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link) {
        call->has_processes = false;
        if (!session_call_has_returned(call))
            call->phase = SESSION_CALL_EXITED;
        session_call_end(call, OUTCOME_CANCELED, SIGKILL);
    }
}

static void finish_jail(struct session *session)
{
    session->phase = SESSION_FINISHING;
    session->timer.deadline_us = clock_now_us() + GRACE_US;
    jail_send(session->sandbox.jail, JAIL_FINISH, 0);
}

static uint64_t idle_timeout_ms(const struct session *session)
{
    uint64_t given = session->request.policy->session.idle_ms;
    return given ? given : DEFAULT_IDLE_MS;
}

static bool has_running_call(const struct session *session)
{
    const struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link)
        if (!session_call_has_returned(call))
            return true;
    return false;
}

/* As that of the call which has started the session. */
static bool is_request_coming(const struct session *session)
{
    const struct session_connection *connection;
    TAILQ_FOREACH (connection, &session->connections, link)
        if (!connection->has_request)
            return true;
    return poll(&(struct pollfd){session->claim->listener, POLLIN, 0}, 1, 0) > 0;
}

/* Sets the timer, and does what is due while no call runs. */
static void watch_idleness(struct session *session)
{
    uint64_t now = clock_now_us(), timeout_ms = idle_timeout_ms(session);
    uint64_t end_us =
        timeout_ms < UINT64_MAX / 2000 ? session->last_active_us + timeout_ms * 1000 : UINT64_MAX;
    session->timer.deadline_us = 0;
    if (has_running_call(session))
        return;
    if (now >= end_us && is_request_coming(session))
        end_us += REQUEST_WAIT_US;
    if (now >= end_us) {
        AUTO_JSON json_t *text = quantity_format_duration(timeout_ms);
        session_end(session, OUTCOME_CANCELED, "after %s without a call (session.idle_timeout)",
                    json_string_value(text));
        return;
    }
    uint64_t trim_us = session->last_active_us + TRIM_US;
    if (session->trimmed_us < trim_us && now >= trim_us) {
        malloc_trim(0);
        session->trimmed_us = now;
    }
    if (session->trimmed_us < trim_us && trim_us < end_us)
        session->timer.deadline_us = trim_us;
    else if (end_us != UINT64_MAX)
        session->timer.deadline_us = end_us;
}

static void on_timer(void *owner)
{
    struct session *session = owner;
    if (session->phase == SESSION_TERMINATING)
        finish_jail(session);
    else if (session->phase == SESSION_FINISHING)
        jail_kill(session->sandbox.jail);
}

static void on_signal(void *owner)
{
    struct session *session = owner;
    struct signalfd_siginfo info;
    if (read(session->whole.signals.fd, &info, sizeof info) == sizeof info)
        session_end(session, OUTCOME_CANCELED, "when its supervisor got SIG%s",
                    sigabbrev_np((int)info.ssi_signo));
}

static void on_wake(void *owner)
{
    eventfd_read(((struct session *)owner)->wake.fd, &(eventfd_t){0});
}

/* A first look at whether ptrace is allowed, as only init can be tried before the filter is chosen. */
static int start_tracer(struct session *session, struct error *err)
{
    struct tracer **tracer = &session->whole.tracer;
    const struct syscall_policy *policy = &session->request.policy->syscalls;
    if (tracer_start(tracer, session->sandbox.jail->pid, policy, err) < 0)
        return -1;
    if (!*tracer)
        return 0;
    tracer_stop(tracer);
    return tracer_start(tracer, 0, policy, err);
}

static void watch(struct session *session, struct watch *watch, int fd, void (*ready)(void *))
{
    *watch = (struct watch){.fd = fd, .events = POLLIN, .ready = ready, .owner = session};
    loop_add(&session->whole.loop, watch);
}

/* What a caller that loads no policy must know of this one: where links may be planted, and how long to ask.
 */
static void record_policy(struct session *session)
{
    const struct plan *plan = &session->sandbox.plan;
    json_t *writable = json_array();
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].kind == MOUNT_WRITE || plan->mounts.items[i].kind == MOUNT_KEPT_HOME)
            json_array_append_new(writable, text_json(plan->mounts.items[i].source));
    json_object_set_new(session->record, "writable", writable);
    uint64_t timeout_ms = session->request.policy->ask_timeout_ms;
    if (timeout_ms != UNLIMITED)
        json_object_set_new(session->record, "ask_timeout_ms", json_integer((json_int_t)timeout_ms));
}

static void record_file(struct session *session, const char *option, const char *file)
{
    AUTO_ARENA struct arena arena = {0};
    if (file)
        json_object_set_new(session->record, option,
                            text_json(path_join(&arena, session->request.caller->cwd, file)));
}

static int build(struct session *session, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    struct interruption *interruption = &session->command.interruption;
    if (sandbox_create(sandbox, &session->request, interruption, &session->result) < 0)
        return -1;
    if (session->wake.fd < 0 || session->whole.signals.fd < 0)
        return error_set(err, EMFILE, "set up the session's supervisor");
    int status = trigger_start(sandbox, interruption, err) < 0
                     ? -1
                     : jail_await_built(sandbox->jail, interruption, err);
    session->host.filter = sandbox_filter(sandbox, sandbox->plan.may_run_scripts);
    if (status < 0 || start_tracer(session, err) < 0 ||
        jail_choose_filter(sandbox->jail, &session->filter, &session->host.filter,
                           session->whole.tracer != NULL, err) < 0) {
        limiter_explain_failure(sandbox->prepared->limiter, err);
        return -1;
    }
    record_policy(session);
    record_file(session, "record", session->request.record);
    record_file(session, "replay", session->request.replay);
    record_file(session, "cgroup", session->request.cgroup_dir);
    json_object_update_new(
        session->record, json_pack("{si so}", "pid", getpid(), "workdir", text_json(sandbox->plan.workdir)));
    return session_claim_write(session->claim, session->record, err);
}

static void start_serving(struct session *session)
{
    struct sandbox *sandbox = &session->sandbox;
    /* Each call that lingers holds several. Init has the limit that the caller had. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    session->is_built = true;
    session->last_active_us = clock_now_us();
    sandbox->classifier.jail_root = sandbox->jail->handles[JAIL_ROOT];
    watch(session, &session->whole.reports, sandbox->jail->control, on_init_report);
    watch(session, &session->launched, sandbox->jail->handles[JAIL_LAUNCHER], session_on_launched);
    supervisor_prepare_monitor(&session->whole, &session->notices);
    session_spare_start(session);
    session_host_start(session);
    session_network_start(session);
    session_limits_start(session);
}

static void take_turn(struct session *session)
{
    struct error err;
    if (loop_turn(&session->whole.loop, &err) < 0)
        session_end(session, OUTCOME_SETUP_FAILED, "when its supervisor failed: %s", err.message);
    session_connections_update(session);
    session_calls_advance(session);
    session_connections_update(session);
}

static void serve(struct session *session)
{
    while (session->phase != SESSION_DEAD || session->call_count) {
        if (session->phase == SESSION_SERVING)
            watch_idleness(session);
        if (session->phase != SESSION_SERVING && session->claim->listener >= 0)
            stop_accepting(session);
        if (session->phase == SESSION_TERMINATING && !session->call_count)
            finish_jail(session);
        take_turn(session);
    }
}

/* As at the end of a call. An end that nobody asked for stays on record, for the next use to tell of. */
static void conclude(struct session *session)
{
    struct supervisor *whole = &session->whole;
    if (session->claim->listener >= 0)
        stop_accepting(session);
    whole->tool_ended = true;
    session->result.exit_code = 0;
    session->command.interruption.deadline_us = clock_now_us() + DELIVERY_US;
    session_host_end(session);
    supervisor_collect(whole);
    supervisor_conclude(whole, NULL);
    json_object_update_new(session->record, json_pack("{so so}", "reason", text_json(session->reason.message),
                                                      "result", result_to_json(&session->result, true)));
    session_log_event(session, "session_end",
                      json_pack("{ss sO sO}", "name", session->result.session_name, "reason",
                                json_object_get(session->record, "reason"), "result",
                                json_object_get(session->record, "result")));
    session_claim_write(session->claim, session->record, ERROR_IGNORED);
}

/* The jail is gone, so nothing else is left on the loop. */
static void answer_the_rest(struct session *session)
{
    uint64_t deadline_us = clock_now_us() + DELIVERY_US;
    struct session_connection *connection;
    session->whole.loop = (struct loop){0};
    watch(session, &session->timer, -1, on_timer);
    TAILQ_FOREACH (connection, &session->connections, link)
        loop_add(&session->whole.loop, &connection->watch);
    session->timer.deadline_us = clock_now_us();
    while (!TAILQ_EMPTY(&session->connections) && clock_now_us() < deadline_us) {
        take_turn(session);
        TAILQ_FOREACH (connection, &session->connections, link)
            if (connection->awaits_end && !connection->is_answered)
                session_connection_answer(connection,
                                          json_pack("{ss sO sO}", "type", "ended", "reason",
                                                    json_object_get(session->record, "reason"), "result",
                                                    json_object_get(session->record, "result")));
        session_connections_update(session);
        session->timer.deadline_us = deadline_us;
    }
}

static void init_session(struct session *session, const struct session_config *config)
{
    const struct call_request *given = config->request;
    sigset_t ending = SIGNAL_SET(SIGTERM, SIGHUP, SIGINT);
    session->config = config;
    session->request = *given;
    session->request.is_session = true;
    session->request.outlives_starter = config->outlives_starter;
    session->request.events = &session->events;
    session->request.prepared = NULL;
    session->request.defer_commit = session->request.may_prompt = session->request.relays_answers = false;
    session->events = (struct events){.fd = -1, .id = config->id, .sink = keep_own_event, .owner = session};
    session->command = (struct sandbox_command){
        .argv = given->argv, .started_us = clock_now_us(), .interruption.signals = ending};
    session->whole = (struct supervisor){
        .sandbox = &session->sandbox, .command = &session->command, .result = &session->result};
    session->notices.forward = &session->result.notices;
    session->late_records = json_array();
    session->own_events = json_array();
    TAILQ_INIT(&session->connections);
    TAILQ_INIT(&session->calls);
    if (config->policy_sha256)
        snprintf(session->policy_sha256, sizeof session->policy_sha256, "%s", config->policy_sha256);
    else
        policy_sha256(session->policy_sha256, given->policy);
    snprintf(session->name, sizeof session->name, "%.*s", (int)strcspn(config->name, "@"), config->name);

    struct result *result = &session->result;
    result_init(result);
    memcpy(result->id, config->id, sizeof result->id);
    result->policy = given->policy;
    result->policy_name = given->policy->name;
    result->policy_sha256 = session->policy_sha256;
    result->session_name = session->name;
    result->session_id = config->id;
    result->violations.policy = &given->policy->audit;

    watch(session, &session->timer, -1, on_timer);
    watch(session, &session->wake, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), on_wake);
    watch(session, &session->whole.signals, signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK), on_signal);
    watch(session, &session->accepting, session->claim->listener, session_connections_accept);
}

void session_serve(const struct session_config *config, struct session_claim *claim, json_t *record)
{
    /* Each call has a thread, and an arena for each would never be given back. */
    mallopt(M_ARENA_MAX, 1);
    struct session *session = memory_alloc(sizeof *session);
    session->claim = claim;
    session->record = record;
    init_session(session, config);
    if (build(session, &session->result.error) == 0) {
        start_serving(session);
        serve(session);
        conclude(session);
    } else {
        session->phase = SESSION_DEAD;
        stop_accepting(session);
        tracer_stop(&session->whole.tracer);
    }
    sandbox_destroy(&session->sandbox);
    session->phase = SESSION_CONCLUDED;
    bool is_awaited = false;
    const struct session_connection *connection;
    TAILQ_FOREACH (connection, &session->connections, link)
        is_awaited |= connection->awaits_end;
    if (session->is_built)
        session_claim_release(claim, config->name, !is_awaited);
    else
        session_claim_give_back(claim, config->name);
    answer_the_rest(session);
}
