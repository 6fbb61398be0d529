/* The event loop of a running command: init's reports, signals, limits, violations, and what ends it. */
#include "sandbox/supervisor/supervisor.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "sandbox/supervisor/explain.h"
#include "sandbox/supervisor/survivors.h"

enum {
    SECOND_US = 1000000,
    LAYER_PERIOD_US = SECOND_US / 10,
    GRACE_US = SECOND_US,        /* from SIGTERM to SIGKILL */
    INIT_TIMEOUT_US = SECOND_US, /* from asking init to finish to killing it */
};

static void set_outcome(struct supervisor *supervisor, enum outcome outcome)
{
    if (!supervisor->has_outcome)
        supervisor->result->outcome = supervisor->ended_by_violation ? OUTCOME_VIOLATION : outcome;
    supervisor->has_outcome = true;
}

static void finish(struct supervisor *supervisor)
{
    jail_send(supervisor->sandbox->jail, JAIL_FINISH, 0);
    if (!supervisor->reports.deadline_us)
        supervisor->reports.deadline_us = clock_now_us() + INIT_TIMEOUT_US;
}

static void finish_after_grace(struct supervisor *supervisor, int number)
{
    uint64_t deadline = clock_now_us() + GRACE_US;
    jail_send(supervisor->sandbox->jail, JAIL_SIGNAL_ALL, number);
    if (!supervisor->wall_time.deadline_us || deadline < supervisor->wall_time.deadline_us)
        supervisor->wall_time.deadline_us = deadline;
}

/* tooljail's own failure outranks whatever else was known. */
static void fail(void *owner, const struct error *err)
{
    struct supervisor *supervisor = owner;
    if (!supervisor->has_outcome || supervisor->result->outcome != OUTCOME_SETUP_FAILED)
        supervisor->result->error = *err;
    supervisor->result->outcome = OUTCOME_SETUP_FAILED;
    supervisor->has_outcome = true;
    finish(supervisor);
}

/* From any thread. A call whose log cannot be kept does not go on. */
static void emit(struct supervisor *supervisor, const char *type, json_t *fields)
{
    if (!events_write(supervisor->sandbox->request->events, type, fields))
        jail_send(supervisor->sandbox->jail, JAIL_FINISH, 0);
}

static void on_new_violation(void *owner, const struct violation *violation)
{
    emit(owner, "violation", violation_to_json(violation));
}

static void on_new_notice(void *owner, const struct notice *notice)
{
    emit(owner, "notice", notice_to_event(notice_to_json(notice)));
}

/* From any thread. */
static bool on_finding(void *owner, const struct finding *finding)
{
    struct supervisor *supervisor = owner;
    struct sandbox *sandbox = supervisor->sandbox;
    if (finding->kind == FINDING_LISTING) {
        explain_listing(&supervisor->result->notices, &sandbox->plan, finding);
        return true;
    }
    if (finding->kind == FINDING_FILTERED_COPY)
        explain_copying(&supervisor->result->notices, &sandbox->plan, finding);
    if (!violations_add(&supervisor->result->violations, finding) ||
        sandbox->request->policy->audit.on_violation != ON_VIOLATION_KILL)
        return true;
    supervisor->ended_by_violation = true;
    jail_send(sandbox->jail, JAIL_FINISH, 0);
    return false;
}

static void on_refused(void *owner, const struct finding *finding)
{
    on_finding(owner, finding);
}

static void on_connection(void *owner, const char *target, const char *address, struct traffic traffic)
{
    emit(owner, "connection", egress_connection_to_json(target, address, traffic));
}

static bool on_question(void *owner, const struct question *question)
{
    return questions_add(&((struct supervisor *)owner)->questions, question);
}

static void on_cancel(void *owner)
{
    set_outcome(owner, OUTCOME_CANCELED);
    finish_after_grace(owner, SIGTERM);
}

static void note_limit(struct supervisor *supervisor, const char *key, bool fatal)
{
    if (fatal && !supervisor->has_outcome) {
        supervisor->result->limit = key;
        set_outcome(supervisor, OUTCOME_LIMIT);
    }
    struct finding finding;
    finding_set_limit(&finding, key);
    on_finding(supervisor, &finding);
}

static void on_limit(void *owner, const char *key, bool fatal)
{
    note_limit(owner, key, fatal);
    if (fatal)
        finish(owner);
}

static void on_pause(void *owner, bool paused)
{
    struct supervisor *supervisor = owner;
    jail_send(supervisor->sandbox->jail, JAIL_SIGNAL_ALL, paused ? SIGSTOP : SIGCONT);
}

/* The tool has exited. A call that ended for another cause neither awaits survivors nor reports them. */
static void on_survivors(void *owner)
{
    struct supervisor *supervisor = owner;
    int proc = supervisor->sandbox->jail->handles[JAIL_PROC];
    if (!supervisor->has_outcome && !supervisor->ended_by_violation) {
        uint64_t next_us = survivors_await(proc, supervisor->exited_us);
        uint64_t limit_us = supervisor->wall_time.deadline_us;
        if (next_us && (!limit_us || next_us < limit_us)) {
            supervisor->survivors.deadline_us = next_us;
            return;
        }
        survivors_report(&supervisor->result->notices, proc);
    }
    limiter_final_sample(supervisor->sandbox->prepared->limiter);
    finish(supervisor);
}

static void on_wall_time(void *owner)
{
    struct supervisor *supervisor = owner;
    if (supervisor->has_outcome) {
        finish(supervisor);
    } else if (!supervisor->tool_ended) {
        note_limit(supervisor, "wall_time", true);
        finish_after_grace(supervisor, SIGTERM);
    }
}

static void on_tick(void *owner)
{
    struct supervisor *supervisor = owner;
    uint64_t now = clock_now_us();
    supervisor->ticks.deadline_us = now + SECOND_US;
    emit(supervisor, "usage",
         result_usage_to_json(now - supervisor->command->started_us,
                              limiter_usage(supervisor->sandbox->prepared->limiter),
                              supervisor->result->traffic));
}

/* The limiter counts bytes as they are written, which misses fallocate and a state directory in memory. */
static void on_layer(void *owner)
{
    struct supervisor *supervisor = owner;
    uint64_t began = clock_now_us();
    if (staging_poll(&supervisor->sandbox->staging, supervisor->sandbox->request->policy->limits.disk))
        on_limit(supervisor, "disk", true);
    else
        supervisor->layer.deadline_us = began + LAYER_PERIOD_US + 10 * (clock_now_us() - began);
}

void supervisor_signals(sigset_t *set)
{
    static const int handled[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH};
    sigemptyset(set);
    /* What the caller ignores, as nohup does, stays ignored. */
    for (size_t i = 0; i < COUNT(handled); i++) {
        struct sigaction action;
        if (sigaction(handled[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(set, handled[i]);
    }
}

/* The tool stops with the supervisor, which could not enforce its limits meanwhile. */
static void suspend(struct supervisor *supervisor)
{
    on_pause(supervisor, true);
    tracer_await_stop(supervisor->tracer);
    questions_hide(&supervisor->questions);
    streams_restore_terminal(&supervisor->streams);
    raise(SIGSTOP);
    streams_resume(&supervisor->streams);
    on_pause(supervisor, false);
}

static bool is_terminating(int number)
{
    return number == SIGTERM || number == SIGHUP || number == SIGINT || number == SIGQUIT;
}

static void on_signal(void *owner)
{
    struct supervisor *supervisor = owner;
    struct signalfd_siginfo info;
    if (read(supervisor->signals.fd, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    supervisor->interrupted |= is_terminating(number);
    if (supervisor->tool_ended)
        return;
    if (number == SIGTERM || number == SIGHUP) {
        set_outcome(supervisor, OUTCOME_CANCELED);
        finish_after_grace(supervisor, number);
    } else if (number == SIGTSTP) {
        suspend(supervisor);
    } else if (number == SIGWINCH) {
        streams_resize(&supervisor->streams);
    } else {
        supervisor->result->interrupted_by_key |= number == SIGINT && info.ssi_code == SI_KERNEL;
        jail_send(supervisor->sandbox->jail, JAIL_SIGNAL_TOOL, number);
    }
}

static void on_report(void *owner)
{
    struct supervisor *supervisor = owner;
    struct result *result = supervisor->result;
    struct jail_report report;
    if (!jail_receive(supervisor->sandbox->jail, &report)) {
        /* Init was killed, or has timed out. */
        jail_kill(supervisor->sandbox->jail);
        supervisor->done = true;
    } else if (report.type == INIT_EXITED) {
        supervisor->tool_ended = true;
        if (report.code == CLD_EXITED)
            result->exit_code = report.status;
        else
            result->signal = report.status;
        supervisor->exited_us = clock_now_us();
        on_survivors(supervisor);
    } else if (report.type == INIT_NO_EXEC) {
        result->error = report.error;
        set_outcome(supervisor, OUTCOME_EXEC_FAILED);
        finish(supervisor);
    } else if (report.type == INIT_FAILED) {
        fail(supervisor, &report.error);
    } else {
        supervisor->reaped = report.usage;
        supervisor->done = true;
    }
}

static void watch(struct supervisor *supervisor, struct watch *watch, int fd, void (*ready)(void *))
{
    *watch = (struct watch){.fd = fd, .events = POLLIN, .ready = ready, .owner = supervisor};
    loop_add(&supervisor->loop, watch);
}

static void emit_start(struct supervisor *supervisor)
{
    const struct call_request *request = supervisor->sandbox->request;
    json_t *argv = json_array();
    for (char *const *word = supervisor->command->argv; *word; word++)
        json_array_append_new(argv, text_json(*word));
    emit(supervisor, "start",
         json_pack("{so so so so so}", "argv", argv, "workdir", text_json(supervisor->sandbox->plan.workdir),
                   "policy", text_json(request->policy->name), "policy_sha256",
                   result_policy_sha256(supervisor->result), "enforcement",
                   result_enforcement_to_json(&supervisor->result->enforcement)));
    supervisor->ticks.deadline_us = clock_now_us() + SECOND_US;
}

static void on_late_mask_watch(void *owner)
{
    struct supervisor *supervisor = owner;
    struct error err;
    if (mask_watch_start(&supervisor->mask_watch, &err) < 0)
        fail(supervisor, &err);
}

void supervisor_prepare_monitor(struct supervisor *supervisor, struct notices *notices)
{
    struct sandbox *sandbox = supervisor->sandbox;
    supervisor->touched = (struct touched){.files = &sandbox->classifier,
                                           .enters_repository = planted_note_repository,
                                           .owner = &sandbox->planted};
    supervisor->mask_watch = (struct mask_watch){.files = &sandbox->classifier,
                                                 .jail = sandbox->jail,
                                                 .touched = &supervisor->touched,
                                                 .has_tripwire = sandbox->jail->has_tripwire};
    supervisor->links = (struct hard_links){.files = &sandbox->classifier, .notices = notices};
    git_watch_start(&supervisor->git, &sandbox->classifier, sandbox->jail->handles[JAIL_SCRATCH], notices);
}

/* The thread starts late, to spare short calls its cost. Until then the observer refuses the names. */
static void start_mask_watch(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    enum {
        DELAY_US = 20 * 1000
    };
    watch(supervisor, &supervisor->late_mask_watch, -1, on_late_mask_watch);
    supervisor->mask_watch.is_urgent =
        !watch_traps_reads(sandbox->jail->level) && mask_watch_has_hidden_file(&sandbox->plan);
    if (supervisor->mask_watch.is_urgent)
        on_late_mask_watch(supervisor);
    else
        supervisor->late_mask_watch.deadline_us = clock_now_us() + DELAY_US;
}

struct observer supervisor_observer(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    return (struct observer){
        .pairs = sandbox->jail->handles[JAIL_PAIRS],
        .overlay = sandbox->jail->handles[JAIL_OVERLAY],
        .level = sandbox->jail->level,
        .host_root = sandbox->request->caller->host_root,
        .tracer = supervisor->tracer,
        .tripwire = sandbox->jail->has_tripwire && supervisor->tracer ? sandbox->tripwire : NULL,
        .hears_reads = supervisor->hears_reads,
        .git = &supervisor->git,
        .mask_watch = &supervisor->mask_watch,
        .links = &supervisor->links,
        .moves = &supervisor->moves,
        .policy = sandbox->request->policy,
        .open_files = sandbox->request->policy->limits.open_files,
        .files = &sandbox->classifier,
        .network = &sandbox->egress->classifier,
        .review_client = sandbox->review ? review_intercept : NULL,
        .review_owner = sandbox->review,
        .staging_client = sandbox->staging.active ? staging_note_call : NULL,
        .staging_owner = &sandbox->staging,
    };
}

static int start_observer(struct supervisor *supervisor, struct error *err)
{
    if (supervisor->sandbox->jail->level == WATCH_NOTHING)
        return 0;
    supervisor->observer = supervisor_observer(supervisor);
    supervisor->observer.listener = supervisor->sandbox->jail->handles[JAIL_LISTENER];
    supervisor->observer.found = on_finding;
    supervisor->observer.owner = supervisor;
    return observer_start(&supervisor->observer, err);
}

static void start_network(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    supervisor->questions = (struct questions){.events = sandbox->request->events,
                                               .timeout_ms = sandbox->request->policy->ask_timeout_ms,
                                               .may_prompt = sandbox->request->may_prompt,
                                               .relays_answers = sandbox->request->relays_answers,
                                               .egress = sandbox->egress,
                                               .streams = &supervisor->streams,
                                               .denied = on_refused,
                                               .cancel = on_cancel,
                                               .owner = supervisor};
    questions_start(&supervisor->questions, &supervisor->loop);
    sandbox->egress->call = (struct egress_call){.refused = on_refused,
                                                 .connection = on_connection,
                                                 .asked = on_question,
                                                 .owner = supervisor,
                                                 .notices = &supervisor->result->notices,
                                                 .traffic = &supervisor->result->traffic};
    egress_start(sandbox->egress, &supervisor->loop, sandbox->sockets,
                 &(struct egress_hooks){.failed = fail, .owner = supervisor});
}

void supervisor_run(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    const int *handles = sandbox->jail->handles;
    watch(supervisor, &supervisor->ticks, -1, on_tick);
    watch(supervisor, &supervisor->survivors, -1, on_survivors);
    watch(supervisor, &supervisor->layer, -1, on_layer);
    if (sandbox->staging.active)
        supervisor->layer.deadline_us = clock_now_us() + LAYER_PERIOD_US;
    watch(supervisor, &supervisor->wall_time, -1, on_wall_time);
    watch(supervisor, &supervisor->signals, supervisor->signals.fd, on_signal);
    watch(supervisor, &supervisor->reports, sandbox->jail->control, on_report);
    supervisor->wall_time.deadline_us = supervisor->command->interruption.deadline_us;
    supervisor->result->violations.added = on_new_violation;
    supervisor->result->violations.owner = supervisor;
    if (sandbox->request->events->fd >= 0)
        emit_start(supervisor);
    supervisor->result->notices.added = on_new_notice;
    supervisor->result->notices.owner = supervisor;
    notices_add_all(&supervisor->result->notices, &sandbox->plan.notices);

    supervisor_prepare_monitor(supervisor, &supervisor->result->notices);
    start_mask_watch(supervisor);
    start_network(supervisor);
    limiter_start(sandbox->prepared->limiter, &supervisor->loop,
                  &(struct limiter_jail){.proc = handles[JAIL_PROC],
                                         .scratch = handles[JAIL_SCRATCH],
                                         .sysv_shm = handles[JAIL_SYSV_SHM],
                                         .reached = on_limit,
                                         .pause = on_pause,
                                         .owner = supervisor});
    struct error err;
    int status = review_start(sandbox->review, sandbox->jail, supervisor->tracer, &supervisor->touched,
                              &supervisor->result->notices, &err);
    if (status == 0)
        status = start_observer(supervisor, &err);
    if (status == 0)
        status = streams_start(&supervisor->streams, handles[JAIL_TERMINAL], &err);
    while (status == 0 && !supervisor->done)
        status = loop_turn(&supervisor->loop, &err);
    if (status < 0) {
        fail(supervisor, &err);
        jail_kill(sandbox->jail);
    }
    mask_watch_stop(&supervisor->mask_watch);
    questions_end(&supervisor->questions);
}

bool supervisor_stops_waiting(void *owner)
{
    struct supervisor *supervisor = owner;
    struct signalfd_siginfo info;
    while (read(supervisor->signals.fd, &info, sizeof info) == sizeof info)
        if (is_terminating((int)info.ssi_signo))
            supervisor->stop_waiting = true;
    return supervisor->stop_waiting || supervisor->has_outcome;
}

/* A call does not succeed while bytes that its tool believes were sent are lost. Any other failure stays. */
static void record_lost_bytes(struct supervisor *supervisor)
{
    const struct error *loss = &supervisor->sandbox->egress->call.loss;
    if (!loss->message[0] || supervisor->has_outcome || supervisor->ended_by_violation ||
        supervisor->result->exit_code != 0)
        return;
    if (supervisor->delivery == DELIVERY_OUT_OF_TIME)
        note_limit(supervisor, "wall_time", true);
    else if (supervisor->delivery == DELIVERY_INTERRUPTED)
        set_outcome(supervisor, OUTCOME_CANCELED);
    else
        fail(supervisor, loss);
}

void supervisor_finalize(struct supervisor *supervisor, const struct error *late_error)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct result *result = supervisor->result;
    enum on_violation action = sandbox->request->policy->audit.on_violation;
    if (sandbox->staging.bytes > sandbox->request->policy->limits.disk)
        note_limit(supervisor, "disk", true);
    record_lost_bytes(supervisor);
    bool violated = result->violations.count > 0;
    if (late_error)
        fail(supervisor, late_error);
    display_report(&supervisor->streams.display, &result->notices);
    result->line_start = display_line_start(&supervisor->streams.display);
    if (display_may_have_lost_lines(&supervisor->streams.display))
        result->shown = 0;
    if (supervisor->streams.abandoned)
        set_outcome(supervisor, OUTCOME_CANCELED);
    if (!supervisor->tool_ended && result->outcome != OUTCOME_EXEC_FAILED)
        result->signal = SIGKILL;
    if (violated && (action == ON_VIOLATION_KILL || (action == ON_VIOLATION_FAIL && result->exit_code == 0)))
        set_outcome(supervisor, OUTCOME_VIOLATION);
    set_outcome(supervisor, result->signal ? OUTCOME_SIGNALED : OUTCOME_EXITED);
}
