/* Sees a running call through: init's reports, signals, limits, violations, and what ends it. */
#include "sandbox/supervisor/supervisor.h"

#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "sandbox/supervisor/explain.h"
#include "sandbox/supervisor/survivors.h"

enum {
    SECOND_US = 1000000,
    LAYER_PERIOD_US = SECOND_US / 10,
    GRACE_US = SECOND_US,         /* from SIGTERM to SIGKILL */
    INIT_PATIENCE_US = SECOND_US, /* from asking init to finish to killing it */
};

static void decide(struct supervisor *supervisor, enum outcome outcome)
{
    if (!supervisor->decided)
        supervisor->result->outcome = supervisor->ended_by_violation ? OUTCOME_VIOLATION : outcome;
    supervisor->decided = true;
}

static void finish(struct supervisor *supervisor)
{
    jail_order(&supervisor->site->jail, JAIL_FINISH, 0);
    if (!supervisor->reports.deadline_us)
        supervisor->reports.deadline_us = clock_now_us() + INIT_PATIENCE_US;
}

static void finish_gently(struct supervisor *supervisor, int number)
{
    uint64_t deadline = clock_now_us() + GRACE_US;
    jail_order(&supervisor->site->jail, JAIL_SIGNAL_ALL, number);
    if (!supervisor->wall_time.deadline_us || deadline < supervisor->wall_time.deadline_us)
        supervisor->wall_time.deadline_us = deadline;
}

/* tooljail's own failure outranks whatever else was known. */
static void fail(void *owner, const struct error *err)
{
    struct supervisor *supervisor = owner;
    if (!supervisor->decided || supervisor->result->outcome != OUTCOME_SETUP_FAILED)
        supervisor->result->error = *err;
    supervisor->result->outcome = OUTCOME_SETUP_FAILED;
    supervisor->decided = true;
    finish(supervisor);
}

/* From any thread. A call whose log cannot be kept does not go on. */
static void emit(struct supervisor *supervisor, const char *type, json_t *fields)
{
    if (!events_write(supervisor->request->events, type, fields))
        jail_order(&supervisor->site->jail, JAIL_FINISH, 0);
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
    if (finding->kind == FINDING_LISTING) {
        explain_listing(&supervisor->result->notices, &supervisor->plan, finding);
        return true;
    }
    if (finding->kind == FINDING_FILTERED_COPY)
        explain_copying(&supervisor->result->notices, &supervisor->plan, finding);
    if (!violations_add(&supervisor->result->violations, finding) ||
        supervisor->request->policy->audit.on_violation != ON_VIOLATION_KILL)
        return true;
    supervisor->ended_by_violation = true;
    jail_order(&supervisor->site->jail, JAIL_FINISH, 0);
    return false;
}

static void on_refused(void *owner, const struct finding *finding)
{
    on_finding(owner, finding);
}

static void on_connection(void *owner, const char *target, const char *address, struct traffic traffic)
{
    emit(owner, "connection",
         json_pack("{so so sI sI}", "target", text_json(target), "address", text_json(address), "sent_bytes",
                   (json_int_t)traffic.sent_bytes, "received_bytes", (json_int_t)traffic.received_bytes));
}

static bool on_question(void *owner, const struct question *question)
{
    return questions_add(&((struct supervisor *)owner)->questions, question);
}

static void on_cancel(void *owner)
{
    decide(owner, OUTCOME_CANCELED);
    finish_gently(owner, SIGTERM);
}

static void note_limit(struct supervisor *supervisor, const char *key, bool fatal)
{
    if (fatal && !supervisor->decided) {
        supervisor->result->limit = key;
        decide(supervisor, OUTCOME_LIMIT);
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
    jail_order(&supervisor->site->jail, JAIL_SIGNAL_ALL, paused ? SIGSTOP : SIGCONT);
}

/* The tool has exited. A call that something else has ended says so itself, and waits for nobody. */
static void on_survivors(void *owner)
{
    struct supervisor *supervisor = owner;
    int proc = supervisor->site->jail.handles[JAIL_PROC];
    if (!supervisor->decided && !supervisor->ended_by_violation) {
        uint64_t next_us = survivors_await(proc, supervisor->exited_us);
        uint64_t limit_us = supervisor->wall_time.deadline_us;
        if (next_us && (!limit_us || next_us < limit_us)) {
            supervisor->survivors.deadline_us = next_us;
            return;
        }
        survivors_report(&supervisor->result->notices, proc);
    }
    limiter_last_look(supervisor->site->limiter);
    finish(supervisor);
}

static void on_wall_time(void *owner)
{
    struct supervisor *supervisor = owner;
    if (supervisor->decided) {
        finish(supervisor);
    } else if (!supervisor->tool_ended) {
        note_limit(supervisor, "wall_time", true);
        finish_gently(supervisor, SIGTERM);
    }
}

static void on_tick(void *owner)
{
    struct supervisor *supervisor = owner;
    uint64_t now = clock_now_us();
    supervisor->ticks.deadline_us = now + SECOND_US;
    emit(supervisor, "usage",
         result_usage_to_json(now - supervisor->started_us, limiter_usage(supervisor->site->limiter),
                              egress_traffic(supervisor->egress)));
}

/* The limiter counts bytes as they are written, which misses fallocate and a state directory in memory. */
static void on_layer(void *owner)
{
    struct supervisor *supervisor = owner;
    uint64_t began = clock_now_us();
    if (staging_poll(&supervisor->staging, supervisor->request->policy->limits.disk))
        on_limit(supervisor, "disk", true);
    else
        supervisor->layer.deadline_us = began + LAYER_PERIOD_US + 10 * (clock_now_us() - began);
}

void supervisor_signals(sigset_t *set)
{
    static const int taken[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH};
    sigemptyset(set);
    /* What the caller ignores, as nohup does, stays ignored. */
    for (size_t i = 0; i < COUNT(taken); i++) {
        struct sigaction action;
        if (sigaction(taken[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(set, taken[i]);
    }
}

/* The tool stops with the supervisor, who could not hold it to its limits meanwhile. */
static void suspend(struct supervisor *supervisor)
{
    on_pause(supervisor, true);
    tracer_await_stop(supervisor->tracer);
    questions_hide(&supervisor->questions);
    streams_yield(&supervisor->streams);
    raise(SIGSTOP);
    streams_resume(&supervisor->streams);
    on_pause(supervisor, false);
}

static bool asks_for_end(int number)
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
    supervisor->interrupted |= asks_for_end(number);
    if (supervisor->tool_ended)
        return;
    if (number == SIGTERM || number == SIGHUP) {
        decide(supervisor, OUTCOME_CANCELED);
        finish_gently(supervisor, number);
    } else if (number == SIGTSTP) {
        suspend(supervisor);
    } else if (number == SIGWINCH) {
        streams_resize(&supervisor->streams);
    } else {
        supervisor->result->interrupted_by_key |= number == SIGINT && info.ssi_code == SI_KERNEL;
        jail_order(&supervisor->site->jail, JAIL_SIGNAL_TOOL, number);
    }
}

static void on_report(void *owner)
{
    struct supervisor *supervisor = owner;
    struct result *result = supervisor->result;
    struct jail_report report;
    if (!jail_receive(&supervisor->site->jail, &report)) {
        /* Init was killed, or is past its time. */
        jail_kill(&supervisor->site->jail);
        supervisor->done = true;
    } else if (report.type == INIT_EXITED) {
        supervisor->tool_ended = true;
        *(report.code == CLD_EXITED ? &result->exit_code : &result->signal) = report.status;
        supervisor->exited_us = clock_now_us();
        on_survivors(supervisor);
    } else if (report.type == INIT_NO_EXEC) {
        result->error = report.error;
        decide(supervisor, OUTCOME_EXEC_FAILED);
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

static void announce(struct supervisor *supervisor)
{
    const struct call_request *request = supervisor->request;
    json_t *argv = json_array();
    for (char *const *word = request->argv; *word; word++)
        json_array_append_new(argv, text_json(*word));
    emit(supervisor, "start",
         json_pack("{so so so so so}", "argv", argv, "workdir", text_json(supervisor->plan.workdir), "policy",
                   text_json(request->policy->name), "policy_sha256",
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

/* The shortest calls are spared the thread, while the observer stands in. */
static void start_mask_watch(struct supervisor *supervisor)
{
    enum {
        DELAY_US = 20 * 1000
    };
    supervisor->touched = (struct touched){.files = &supervisor->classifier,
                                           .enters_repository = planted_note_repository,
                                           .owner = &supervisor->planted};
    supervisor->mask_watch = (struct mask_watch){
        .files = &supervisor->classifier, .jail = &supervisor->site->jail, .touched = &supervisor->touched};
    supervisor->links =
        (struct hard_links){.files = &supervisor->classifier, .notices = &supervisor->result->notices};
    watch(supervisor, &supervisor->late_mask_watch, -1, on_late_mask_watch);
    supervisor->mask_watch.is_urgent =
        supervisor->site->jail.level < WATCH_READS && mask_watch_have_hidden_file(&supervisor->plan);
    if (supervisor->mask_watch.is_urgent)
        on_late_mask_watch(supervisor);
    else
        supervisor->late_mask_watch.deadline_us = clock_now_us() + DELAY_US;
}

static int start_observer(struct supervisor *supervisor, struct error *err)
{
    if (supervisor->site->jail.level == WATCH_NOTHING)
        return 0;
    git_watch_start(&supervisor->git, &supervisor->classifier, supervisor->site->jail.handles[JAIL_SCRATCH],
                    &supervisor->result->notices);
    supervisor->observer = (struct observer){
        .listener = supervisor->site->jail.handles[JAIL_LISTENER],
        .pairs = supervisor->site->jail.handles[JAIL_PAIRS],
        .overlay = supervisor->site->jail.handles[JAIL_OVERLAY],
        .level = supervisor->site->jail.level,
        .host_root = supervisor->request->caller->host_root,
        .tracer = supervisor->tracer,
        .git = &supervisor->git,
        .mask_watch = &supervisor->mask_watch,
        .links = &supervisor->links,
        .policy = supervisor->request->policy,
        .files = &supervisor->classifier,
        .network = egress_classifier(supervisor->egress),
        .found = on_finding,
        .owner = supervisor,
        .stand_in = supervisor->review ? review_intercept : NULL,
        .stand_in_owner = supervisor->review,
        .continues = supervisor->staging.active ? staging_note_call : NULL,
        .continues_owner = &supervisor->staging,
    };
    return observer_start(&supervisor->observer, err);
}

static void start_network(struct supervisor *supervisor, const int *sockets)
{
    const struct call_request *request = supervisor->request;
    supervisor->questions = (struct questions){.events = request->events,
                                               .egress = supervisor->egress,
                                               .streams = &supervisor->streams,
                                               .timeout_ms = request->policy->ask_timeout_ms,
                                               .may_prompt = request->may_prompt,
                                               .answers_come = request->answers_come,
                                               .denied = on_refused,
                                               .cancel = on_cancel,
                                               .owner = supervisor};
    questions_start(&supervisor->questions, &supervisor->loop);
    egress_start(supervisor->egress, &supervisor->loop, sockets,
                 &(struct egress_hooks){on_refused, on_connection, on_question, fail, supervisor,
                                        &supervisor->result->notices});
}

void supervisor_run(struct supervisor *supervisor, const int *sockets)
{
    const int *handles = supervisor->site->jail.handles;
    watch(supervisor, &supervisor->ticks, -1, on_tick);
    watch(supervisor, &supervisor->survivors, -1, on_survivors);
    watch(supervisor, &supervisor->layer, -1, on_layer);
    if (supervisor->staging.active)
        supervisor->layer.deadline_us = clock_now_us() + LAYER_PERIOD_US;
    watch(supervisor, &supervisor->wall_time, -1, on_wall_time);
    watch(supervisor, &supervisor->signals, supervisor->signals.fd, on_signal);
    watch(supervisor, &supervisor->reports, supervisor->site->jail.control, on_report);
    supervisor->wall_time.deadline_us = supervisor->interruption.deadline_us;
    supervisor->result->violations.added = on_new_violation;
    supervisor->result->violations.owner = supervisor;
    if (supervisor->request->events->fd >= 0)
        announce(supervisor);
    supervisor->result->notices.added = on_new_notice;
    supervisor->result->notices.owner = supervisor;
    notices_add_all(&supervisor->result->notices, &supervisor->plan.notices);

    start_mask_watch(supervisor);
    start_network(supervisor, sockets);
    limiter_start(supervisor->site->limiter, &supervisor->loop,
                  &(struct limiter_jail){.proc = handles[JAIL_PROC],
                                         .scratch = handles[JAIL_SCRATCH],
                                         .sysv_shm = handles[JAIL_SYSV_SHM],
                                         .reached = on_limit,
                                         .pause = on_pause,
                                         .owner = supervisor});
    struct error err;
    int status = review_start(supervisor->review, &supervisor->site->jail, supervisor->tracer,
                              &supervisor->touched, &supervisor->result->notices, &err);
    if (status == 0)
        status = start_observer(supervisor, &err);
    if (status == 0)
        status = streams_start(&supervisor->streams, handles[JAIL_TERMINAL], &err);
    while (status == 0 && !supervisor->done)
        status = loop_turn(&supervisor->loop, &err);
    if (status < 0) {
        fail(supervisor, &err);
        jail_kill(&supervisor->site->jail);
    }
    mask_watch_stop(&supervisor->mask_watch);
    questions_end(&supervisor->questions);
}

bool supervisor_is_impatient(void *owner)
{
    struct supervisor *supervisor = owner;
    struct signalfd_siginfo info;
    while (read(supervisor->signals.fd, &info, sizeof info) == sizeof info)
        if (asks_for_end((int)info.ssi_signo))
            supervisor->hurried = true;
    return supervisor->hurried || supervisor->decided;
}

static void take_display(struct result *result, const struct display *display)
{
    display_report(display, &result->notices);
    result->line_start = display_line_start(display);
    if (display_may_have_lost_lines(display))
        result->shown = 0;
}

/* A call does not succeed while bytes that its tool takes for sent are lost. Any other failure stays. */
static void take_loss(struct supervisor *supervisor)
{
    const struct error *loss = egress_loss(supervisor->egress);
    if (!loss || supervisor->decided || supervisor->ended_by_violation || supervisor->result->exit_code != 0)
        return;
    if (supervisor->delivery == DELIVERY_OUT_OF_TIME)
        note_limit(supervisor, "wall_time", true);
    else if (supervisor->delivery == DELIVERY_INTERRUPTED)
        decide(supervisor, OUTCOME_CANCELED);
    else
        fail(supervisor, loss);
}

void supervisor_conclude(struct supervisor *supervisor, const struct error *trouble)
{
    struct result *result = supervisor->result;
    enum on_violation action = supervisor->request->policy->audit.on_violation;
    if (supervisor->staging.bytes > supervisor->request->policy->limits.disk)
        note_limit(supervisor, "disk", true);
    take_loss(supervisor);
    bool violated = result->violations.count > 0;
    if (trouble)
        fail(supervisor, trouble);
    take_display(result, &supervisor->streams.display);
    if (supervisor->streams.abandoned)
        decide(supervisor, OUTCOME_CANCELED);
    if (!supervisor->tool_ended && result->outcome != OUTCOME_EXEC_FAILED)
        result->signal = SIGKILL;
    if (violated && (action == ON_VIOLATION_KILL || (action == ON_VIOLATION_FAIL && result->exit_code == 0)))
        decide(supervisor, OUTCOME_VIOLATION);
    decide(supervisor, result->signal ? OUTCOME_SIGNALED : OUTCOME_EXITED);
}
