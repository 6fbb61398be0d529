/* Starts a call's command by way of init's launcher, and takes the launcher's reports. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "sandbox/session/session.h"
#include "sandbox/supervisor/trigger.h"

/* The tool never gets the client's pipes, so that what it prints after the client has gone can be kept. */
static int open_output(struct session_call *call, size_t stream, int *tool_end, struct error *err)
{
    int ours;
    if (fd_pipe(&ours, tool_end) < 0)
        return error_set(err, errno, "pipe");
    session_relay_open(&call->output[stream], ours, fd_take(&call->request.streams[stream + 1]));
    return 0;
}

static int send_command(struct session_call *call, int gate, struct error *err)
{
    struct session *session = call->session;
    const struct session_request *request = &call->request;
    const struct session_options *options = &request->options;
    AUTO_FD int output = -1, errors = -1;
    bool has_errors_pipe = options->has_terminal ? options->splits_stderr : !options->joins_stderr;
    if ((!options->has_terminal && open_output(call, 0, &output, err) < 0) ||
        (has_errors_pipe && open_output(call, 1, &errors, err) < 0))
        return -1;
    struct jail_command command = {
        .argv = (char *const *)request->argv.items,
        .environment = (char *const *)call->environment.items,
        .cwd = request->cwd ? request->cwd : session->sandbox.plan.workdir,
        .stdio = {options->has_terminal ? -1 : request->streams[0], output,
                  has_errors_pipe ? errors : output},
        .processes = limiter_process_rlimit(session->sandbox.prepared->limiter),
        .open_files = call->limits.open_files == UNLIMITED ? RLIM_INFINITY : call->limits.open_files,
        .soft_open_files = options->soft_open_files,
        .umask = options->umask & ACCESSPERMS,
    };
    return jail_open_gate(gate, &command, err);
}

void session_launch(struct session_call *call)
{
    struct session *session = call->session;
    struct error err;
    if (!session_try_lock(session))
        return;
    session->notices.forward = &call->result.notices;
    int status = session_host_before_call(call, &call->environment, &err);
    session->notices.forward = &session->result.notices;
    pthread_mutex_unlock(&session->monitor_lock);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        call->result.output[i].limit = call->request.options.captures ? call->limits.output : 0;
        call->output[i].capture = &call->result.output[i];
    }
    if (status < 0 || session_limits_admit_call(call, &err) < 0) {
        session_call_fail(call, &err);
        return;
    }
    if (call->request.options.has_terminal || session->spare.has_terminal)
        session_spare_discard(session);
    call->phase = SESSION_CALL_STARTING;
    session->starting = call;
}

static void enter_monitor(void *owner)
{
    struct session_call *call = owner;
    pthread_mutex_lock(&call->session->monitor_lock);
    call->session->notices.forward = &call->log->notices;
}

static void leave_monitor(void *owner)
{
    struct session *session = ((struct session_call *)owner)->session;
    session->notices.forward = &session->result.notices;
    pthread_mutex_unlock(&session->monitor_lock);
}

/* Only the first command shows whether the kernel gives a listener. No observer runs yet. */
static int begin_first_call(struct session_call *call, bool has_listener, struct error *err)
{
    struct session *session = call->session;
    struct sandbox *sandbox = &session->sandbox;
    if (!has_listener)
        sandbox->jail->level = WATCH_NOTHING;
    if (!watch_traps_network(sandbox->jail->level))
        tracer_stop(&session->whole.tracer);
    if (sandbox->jail->has_tripwire)
        tripwire_listen(sandbox->tripwire, session->whole.tracer);
    session->result.enforcement =
        sandbox_enforcement(sandbox, sandbox->jail->has_tripwire && session->whole.tracer);
    enter_monitor(call);
    int status = review_start(sandbox->review, sandbox->jail, session->whole.tracer, &session->whole.touched,
                              &session->notices, err);
    leave_monitor(call);
    if (status < 0)
        session_end(session, OUTCOME_SETUP_FAILED, "when it could not be set up: %s", err->message);
    return status;
}

static int start_observer(struct session_call *call, int listener, struct error *err)
{
    struct call_mark *mark = session_network_begin_call(call);
    if (listener < 0)
        return 0;
    call->observer = supervisor_observer(&call->session->whole);
    call->observer.mark = mark;
    call->observer.marker = call->marker_inode;
    call->observer.receiver = call->session->spare.receiver;
    call->session->spare.receiver = NULL;
    call->observer.listener = call->hangup.fd = listener;
    call->observer.open_files = call->limits.open_files;
    call->observer.found = session_call_found;
    call->observer.enter = enter_monitor;
    call->observer.leave = leave_monitor;
    call->observer.owner = call;
    return observer_start(&call->observer, err);
}

static int open_terminal(struct session_call *call, struct error *err)
{
    if (call->terminal < 0)
        return 0;
    AUTO_FD int reading = fcntl(call->terminal, F_DUPFD_CLOEXEC, 0);
    AUTO_FD int writing = fcntl(call->terminal, F_DUPFD_CLOEXEC, 0);
    if (reading < 0 || writing < 0)
        return error_set(err, errno, "dup");
    ioctl(call->terminal, TIOCSWINSZ, &call->request.options.terminal.size);
    call->output[0].outlasts_sink = call->input.ends_with_eof_key = true;
    session_relay_open(&call->output[0], fd_take(&reading), fd_take(&call->request.streams[1]));
    session_relay_open(&call->input, fd_take(&call->request.streams[0]), fd_take(&writing));
    return 0;
}

static void emit_start(struct session_call *call)
{
    const struct result *result = &call->result;
    json_t *argv = json_array();
    for (size_t i = 0; i < call->request.argv.count; i++)
        json_array_append_new(argv, text_json(call->request.argv.items[i]));
    session_call_emit(call, "start",
                      json_pack("{so so so so so s{ss ss}}", "argv", argv, "workdir",
                                text_json(call->session->sandbox.plan.workdir), "policy",
                                text_json(result->policy_name), "policy_sha256", result_policy_sha256(result),
                                "enforcement", result_enforcement_to_json(&result->enforcement), "session",
                                "name", result->session_name, "id", result->session_id));
}

static void take_spare(struct session_call *call, struct session_spare *spare)
{
    struct stat marker = {0};
    call->phase = SESSION_CALL_RUNNING;
    call->tool = spare->tool;
    call->has_processes = true;
    call->terminal = fd_take(&spare->handles[JAIL_TERMINAL]);
    call->marker = fd_take(&spare->handles[JAIL_MARKER]);
    fstat(call->marker, &marker);
    call->marker_inode = marker.st_ino;
    session_limits_begin_call(call);
}

/* The observer wakes while the command is sent. */
static void start_command(struct session_call *call)
{
    struct session *session = call->session;
    int *handles = session->spare.handles;
    struct error err;
    take_spare(call, &session->spare);
    int status = session->calls_started++ ? 0 : begin_first_call(call, handles[JAIL_LISTENER] >= 0, &err);
    session->whole.hears_reads = session->host.filter.hears_reads && session->whole.tracer;
    if (session->whole.hears_reads)
        trigger_forget_copies_read(&session->sandbox);
    if (start_observer(call, fd_take(&handles[JAIL_LISTENER]), &err) < 0 || status < 0 ||
        send_command(call, handles[JAIL_GATE], &err) < 0 || open_terminal(call, &err) < 0)
        session_call_fail(call, &err);
    fd_close(&call->request.streams[0]);
    session_spare_discard(session);
    call->result.enforcement = sandbox_enforcement(&session->sandbox, session->whole.hears_reads);
    emit_start(call);
    if (call->early_signal)
        jail_signal_launched(session->sandbox.jail, call->tool, call->early_signal);
}

void session_launch_continue(struct session_call *call)
{
    struct session *session = call->session;
    const struct session_options *options = &call->request.options;
    struct error err;
    if (session_spare_request(session, options->has_terminal ? &options->terminal : NULL, &err) < 0) {
        session_call_fail(call, &err);
    } else if (session->spare.tool) {
        session->starting = NULL;
        start_command(call);
    }
}

static void on_exited(struct session_call *call, const struct jail_report *report)
{
    call->phase = SESSION_CALL_EXITED;
    call->has_exited = true;
    call->exited_us = clock_now_us();
    call->reaped = report->usage;
    if (report->type == INIT_NOT_STARTED) {
        if (!call->has_outcome)
            session_call_fail(call, &report->error);
    } else if (report->type == INIT_NO_EXEC && !call->has_outcome) {
        call->result.error = report->error;
        session_call_end(call, OUTCOME_EXEC_FAILED, SIGKILL);
    } else if (report->code == CLD_EXITED) {
        call->result.exit_code = report->status;
    } else {
        call->result.signal = report->status;
    }
    if (call->hangup.fd >= 0 && poll(&(struct pollfd){.fd = call->hangup.fd}, 1, 0) > 0)
        call->hangup.ready(call);
}

void session_on_launched(void *owner)
{
    struct session *session = owner;
    struct session_call *call = session->starting;
    struct jail_report report;
    int handles[JAIL_HANDLES];
    if (!jail_receive_launched(session->sandbox.jail, &report, handles)) {
        /* Init's own socket tells why it has gone. */
        if (errno == EMFILE)
            session_end(session, OUTCOME_SETUP_FAILED, "when its supervisor had no descriptor left");
        session->launched.fd = -1;
        return;
    }
    if (report.type == INIT_STARTED) {
        session_spare_receive(session, report.tool, handles);
    } else if (!report.tool) {
        session->spare.is_requested = false;
        if (call)
            session_call_fail(call, &report.error);
    } else if (report.tool == session->spare.tool) {
        session_spare_discard(session);
    } else {
        TAILQ_FOREACH (call, &session->calls, link)
            if (call->phase == SESSION_CALL_RUNNING && call->tool == report.tool)
                on_exited(call, &report);
    }
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        fd_close(&handles[i]);
}
