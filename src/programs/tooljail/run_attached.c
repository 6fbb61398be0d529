/* One call in a session, from its request to its result, with our streams, signals and terminal. */
#include "programs/tooljail/run_attached.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/cmdline/report.h"
#include "lib/rpc/client.h"
#include "programs/tooljail/run_questions.h"
#include "sandbox/supervisor/supervisor.h"

enum {
    GIVE_UP_US = 10 * 1000 * 1000, /* after a cancel, for a supervisor that does not answer */
};

struct attached {
    struct run_command *run;
    struct streams streams;
    struct run_questions questions;
    struct loop loop;
    struct watch connection, signals, give_up;
    struct watch first_output[OUTPUT_STREAMS]; /* while `fd` is set, that stream has no pump yet */
    struct rpc_inbox inbox;

    /* For the pumps' threads. */
    struct message_source message_source;
    pthread_mutex_t lock;
    struct buffer unshown; /* the lines of the violations that wait for a gap in the output */
    size_t received;

    json_t *result;
    struct error failure; /* ours, or the session's refusal; if it has a message */
    bool has_talked;      /* anything but the request has passed, either way */
    bool has_started, is_done, stops_waiting;
};

static void send_control(struct attached *call, struct session_control control)
{
    call->has_talked = true;
    session_control_send(call->connection.fd, &control);
}

static void cancel_with(struct attached *call, int number)
{
    send_control(call, (struct session_control){.kind = SESSION_CANCEL, .number = number});
    if (call->stops_waiting)
        return;
    call->stops_waiting = true;
    call->give_up.deadline_us = clock_now_us() + GIVE_UP_US;
}

static void cancel(void *owner)
{
    cancel_with(owner, SIGTERM);
}

static void on_give_up(void *owner)
{
    ((struct attached *)owner)->is_done = true;
}

static void take_violations(void *owner, struct buffer *lines)
{
    struct attached *call = owner;
    pthread_mutex_lock(&call->lock);
    buffer_add_text(lines, buffer_text(&call->unshown));
    buffer_free(&call->unshown);
    call->run->result.shown = call->received;
    pthread_mutex_unlock(&call->lock);
}

/* After a missed event, the rest are printed from the result. */
static void queue_violation(struct attached *call, const json_t *event)
{
    if (member_count(event, "seq") != call->received + 1)
        return;
    struct violation violation = violation_from_json(event);
    pthread_mutex_lock(&call->lock);
    report_add_violation(&call->unshown, &violation);
    call->received++;
    pthread_mutex_unlock(&call->lock);
}

/* A call whose log cannot be kept does not go on. */
static void log_event(struct attached *call, json_t *event)
{
    struct events *events = &call->run->events;
    /* This refusal is not the last word: the caller is about to ask. */
    bool is_provisional = member_is(event, "rule", "approval") && member_is(event, "type", "decision") &&
                          !member_is_true(event, "allow") && call->run->session.request.options.answers;
    if (!is_provisional && !events_write(events, member_text(event, "type"), json_incref(event)))
        cancel(call);
}

/* A stream that stays empty is spared its thread, unless FOR_MESSAGES. */
static void start_output(struct attached *call, bool for_messages)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        struct pollfd stream = {call->first_output[i].fd, POLLIN, 0};
        if (stream.fd < 0 || (poll(&stream, 1, 0) == 0 && !for_messages))
            continue;
        call->first_output[i].fd = -1;
        if (stream.revents != POLLHUP && streams_start_pump(&call->streams, (int)i + 1, &call->failure) < 0)
            cancel(call);
    }
}

static void on_first_output(void *owner)
{
    start_output(owner, false);
}

/* Not before the tool's start, so that a request which is refused or sent again has used no input. */
static void start_streams(struct attached *call)
{
    call->has_started = true;
    if (!call->stops_waiting)
        call->give_up.deadline_us = 0;
    call->streams.starts_output_late = true;
    if (streams_start(&call->streams, -1, &call->failure) < 0) {
        cancel(call);
        return;
    }
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        call->first_output[i].fd = call->streams.pumps[i + 1].jail;
}

static void handle_message(struct attached *call, json_t *message)
{
    /* A request that we have canceled or signaled is not sent again. */
    bool may_repeat = member_is_true(message, "is_ending") && !call->has_talked;
    call->has_talked = true;
    if (member_is(message, "type", "result")) {
        call->result = json_incref(json_object_get(message, "result"));
        call->is_done = true;
    } else if (member_is(message, "type", "error")) {
        error_format(&call->failure, 0, "%s", member_text(message, "message"));
        call->failure.code = may_repeat ? EPIPE : 0;
        call->is_done = true;
    } else {
        log_event(call, message);
        if (member_is(message, "type", "start") && !call->has_started)
            start_streams(call);
        if (member_is(message, "type", "violation")) {
            queue_violation(call, message);
            start_output(call, true);
        }
        if (!call->run->events.error)
            run_questions_follow(&call->questions, message);
    }
}

static void on_connection(void *owner)
{
    struct attached *call = owner;
    if (!rpc_inbox_read(&call->inbox, call->connection.fd)) {
        /* A Unix socket is reset only if its peer has closed it with something unread. */
        if (errno == ECONNRESET && !call->has_talked)
            error_format(&call->failure, EPIPE, "the session '%s' ended before it took the call",
                         call->run->settings.session);
        call->is_done = true;
    }
    for (json_t *message; !call->is_done && (message = rpc_inbox_take(&call->inbox)); json_decref(message))
        handle_message(call, message);
}

static void resize(struct attached *call)
{
    struct session_control control = {.kind = SESSION_RESIZE};
    if (call->streams.interactive && ioctl(STDOUT_FILENO, TIOCGWINSZ, &control.size) == 0)
        send_control(call, control);
}

static void suspend(struct attached *call)
{
    send_control(call, (struct session_control){.kind = SESSION_PAUSE, .number = 1});
    run_questions_hide(&call->questions);
    streams_restore_terminal(&call->streams);
    raise(SIGSTOP);
    if (call->has_started)
        streams_resume(&call->streams);
    resize(call);
    send_control(call, (struct session_control){.kind = SESSION_PAUSE, .number = 0});
}

static void on_signal(void *owner)
{
    struct attached *call = owner;
    struct signalfd_siginfo info;
    if (call->is_done || read(call->signals.fd, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGTERM || number == SIGHUP) {
        cancel_with(call, number);
    } else if (number == SIGTSTP) {
        suspend(call);
    } else if (number == SIGWINCH) {
        resize(call);
    } else {
        call->run->result.interrupted_by_key |= number == SIGINT && info.ssi_code == SI_KERNEL;
        send_control(call, (struct session_control){.kind = SESSION_SIGNAL, .number = number});
        if (!call->has_started && !call->give_up.deadline_us)
            call->give_up.deadline_us = clock_now_us() + GIVE_UP_US;
    }
}

static void watch(struct attached *call, struct watch *watch, int fd, void (*ready)(void *))
{
    *watch = (struct watch){.fd = fd, .events = POLLIN, .ready = ready, .owner = call};
    loop_add(&call->loop, watch);
}

static int send_request(struct attached *call, int connection, struct error *err)
{
    const struct streams *streams = &call->streams;
    struct session_request request = call->run->session.request;
    bool has_stderr = streams->pumps[STDERR_FILENO].jail >= 0;
    request.options.has_terminal = streams->interactive;
    request.options.terminal = streams->terminal;
    request.options.splits_stderr = streams->interactive && has_stderr;
    request.options.joins_stderr = !streams->interactive && !has_stderr && call->run->request.pass_through;
    memcpy(request.streams, streams->tool, sizeof request.streams);
    return session_request_send(connection, &request, err);
}

static void exchange(struct attached *call, int connection)
{
    watch(call, &call->give_up, -1, on_give_up);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        watch(call, &call->first_output[i], -1, on_first_output);
    watch(call, &call->signals, call->signals.fd, on_signal);
    watch(call, &call->connection, connection, on_connection);
    call->questions = (struct run_questions){
        .connection = connection, .streams = &call->streams, .cancel = cancel, .owner = call};
    run_questions_start(&call->questions, &call->loop);
    struct error unsent = {0};
    /* A session whose jail could not be built may have said why, and gone. */
    if (send_request(call, connection, &unsent) < 0 && unsent.code != EPIPE)
        call->is_done = true;
    while (!call->is_done)
        if (loop_turn(&call->loop, &call->failure) < 0)
            break;
    start_output(call, false);
    if (unsent.message[0] && !call->has_talked)
        call->failure = unsent;
    run_questions_end(&call->questions);
    rpc_inbox_clear(&call->inbox);
}

static bool has_ended_by_itself(const json_t *result)
{
    enum outcome outcome = outcome_from_json(result);
    return outcome == OUTCOME_EXITED || outcome == OUTCOME_SIGNALED;
}

/* Takes the pending signals, and says whether to stop waiting for a reader. */
static bool stops_waiting(void *owner)
{
    struct attached *call = owner;
    struct signalfd_siginfo info;
    while (read(call->signals.fd, &info, sizeof info) == sizeof info)
        call->stops_waiting |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP ||
                               info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT;
    return call->stops_waiting || !has_ended_by_itself(call->result);
}

/* For a call whose supervisor has died, or does not answer. */
static json_t *own_result(const struct attached *call)
{
    struct run_command *run = call->run;
    const char *name = run->settings.session;
    struct pollfd connection = {call->connection.fd, POLLIN, 0};
    const char *cause =
        poll(&connection, 1, 0) > 0 && connection.revents & POLLHUP
            ? arena_printf(&run->arena, "the session '%s' died during the call", name)
            : arena_printf(&run->arena,
                           "the session '%s' does not answer, so the call may still be running; "
                           "end it with: tooljail session stop %s",
                           name, name);
    json_t *result = result_json_bare(run->result.id, member_string(run->session.record, "policy"),
                                      OUTCOME_INTERRUPTED, cause);
    json_object_set_new(result, "session",
                        json_pack("{ss ss}", "name", name, "id", member_text(run->session.record, "id")));
    return result;
}

/* A command has these from the session's start. Our record has a pid only if another call made that start. */
static void report_inherited(struct run_command *run)
{
    static const struct {
        __rlimit_resource_t resource;
        const char *name;
    } rows[] = {{RLIMIT_AS, "ulimit -v"},
                {RLIMIT_CPU, "ulimit -t"},
                {RLIMIT_DATA, "ulimit -d"},
                {RLIMIT_FSIZE, "ulimit -f"},
                {RLIMIT_STACK, "ulimit -s"}};
    pid_t supervisor = (pid_t)member_count(run->session.record, "pid");
    if (!supervisor)
        return;
    AUTO_BUFFER struct buffer names = {0};
    struct rlimit ours, theirs;
    for (size_t i = 0; i < COUNT(rows); i++)
        if (getrlimit(rows[i].resource, &ours) == 0 &&
            prlimit(supervisor, rows[i].resource, NULL, &theirs) == 0 && ours.rlim_cur != theirs.rlim_cur)
            buffer_printf(&names, ", %s", rows[i].name);
    errno = 0;
    if (getpriority(PRIO_PROCESS, 0) > getpriority(PRIO_PROCESS, (id_t)supervisor) && !errno)
        buffer_add_text(&names, ", nice");
    if (names.length)
        notices_printf(&run->result.notices, "not_visible", NULL,
                       "the command had the session's own setting of %s, and not this caller's; set it "
                       "within the command",
                       names.data + strlen(", "));
}

/* Adds what only this side knows: what became of the output, and what the terminal was spared. */
static void complete_result(struct attached *call)
{
    const struct display *display = &call->streams.display;
    struct result *ours = &call->run->result;
    json_t *result = call->run->session_result = call->result ? call->result : own_result(call);
    call->run->session.was_canceled = outcome_from_json(result) == OUTCOME_CANCELED && !call->stops_waiting;
    if (call->failure.message[0])
        result_json_fail(result, call->failure.message);
    if (call->streams.abandoned && has_ended_by_itself(result))
        json_object_update_new(result, json_pack("{ss si}", "outcome", outcome_names[OUTCOME_CANCELED],
                                                 "exit_status", 128 + SIGTERM));
    if (call->has_started)
        report_inherited(call->run);
    display_report(display, &ours->notices);
    for (size_t i = 0; i < ours->notices.count; i++) {
        json_array_append_new(json_object_get(result, "notices"), notice_to_json(&ours->notices.items[i]));
        events_write(&call->run->events, "notice", notice_to_event(notice_to_json(&ours->notices.items[i])));
    }
    ours->line_start = display_line_start(display);
    if (display_may_have_lost_lines(display))
        ours->shown = 0;
}

int run_attached(struct run_command *run, int connection, struct error *err)
{
    struct attached call = {.run = run, .message_source = {take_violations, &call}};
    sigset_t handled, blocked, before;
    supervisor_signals(&handled);
    /* Input from a terminal that is not ours then fails, rather than stopping us. */
    blocked = handled;
    sigaddset(&blocked, SIGTTIN);
    sigaddset(&blocked, SIGTTOU);
    call.signals.fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    if (call.signals.fd < 0)
        return error_set(err, errno, "signalfd");
    sigprocmask(SIG_BLOCK, &blocked, &before);

    struct sandbox_command command = {.pass_through = run->request.pass_through,
                                      .capture = run->request.capture,
                                      .message_source = run->settings.quiet ? NULL : &call.message_source};
    if (streams_open_relayed(&call.streams, &command, &call.failure) == 0)
        exchange(&call, connection);
    struct error lost;
    if (streams_finish(&call.streams, stops_waiting, &call, &lost) < 0)
        call.failure = lost;
    bool has_run = call.result || call.has_started || !call.failure.message[0];
    if (has_run)
        complete_result(&call);
    else
        *err = call.failure;
    if (has_run)
        stops_waiting(&call); /* There is no tool left to take a signal. */
    buffer_free(&call.unshown);
    fd_close(&call.signals.fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return has_run ? 0 : -1;
}
