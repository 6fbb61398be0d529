/* A call in a session: its request to the supervisor, its signals and its terminal. */
#include "programs/service/job_session.h"

#include <sys/ttydefaults.h>

#include "lib/base/fd.h"
#include "programs/service/file/protocol.h"
#include "programs/service/service.h"
#include "sandbox/session/request.h"

/* As Linux sets up a new pseudo-terminal, with UTF-8. */
static struct termios usual_modes(void)
{
    struct termios modes = {.c_iflag = ICRNL | IXON | IUTF8,
                            .c_oflag = OPOST | ONLCR,
                            .c_cflag = CS8 | CREAD,
                            .c_lflag = ISIG | ICANON | IEXTEN | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE,
                            .c_cc = {[VINTR] = CINTR,
                                     [VQUIT] = CQUIT,
                                     [VERASE] = CERASE,
                                     [VKILL] = CKILL,
                                     [VEOF] = CEOF,
                                     [VSTART] = CSTART,
                                     [VSTOP] = CSTOP,
                                     [VSUSP] = CSUSP,
                                     [VREPRINT] = CREPRINT,
                                     [VDISCARD] = CDISCARD,
                                     [VWERASE] = CWERASE,
                                     [VLNEXT] = CLNEXT,
                                     [VMIN] = 1}};
    cfsetspeed(&modes, B38400);
    return modes;
}

static struct string_list without_last_null(struct string_list list)
{
    if (list.count)
        list.count--;
    return list;
}

static struct session_request request_of(const struct job *job, const struct request *request)
{
    bool is_command = job_is_command(job);
    struct session_request out = session_request_of(SESSION_RUN);
    struct session_options *options = &out.options;
    request_copy_named_limits(&options->limits, request, job->params);
    options->limits.wall_ms = request->policy.limits.wall_ms; /* the session's is that of a lasting call */
    options->has_terminal = request->terminal.ws_row != 0;
    options->terminal = (struct jail_terminal){usual_modes(), request->terminal};
    options->joins_stderr = member_is_true(job->params, "join_stderr");
    /* A file is not held to limits.output, so the service captures it. */
    options->captures = options->follows = is_command;
    options->may_fail = request->reads_file;
    options->harmless_exit_from = is_command ? 0 : FILE_EXIT_UNCHANGED;
    options->answers = job->service->allow_approve;
    if (member_is_true(job->params, "approved") && job->service->allow_approve)
        options->approval = SESSION_APPROVED_BY_SOCKET;
    options->uid = job->uid;
    out.id = job->id;
    out.cwd = request->cwd;
    out.argv = without_last_null(request->argv);
    out.caller_env = without_last_null(request->caller_env);
    out.env = request->env;
    return out;
}

int job_session_start(struct job *job, struct served_session *session, int connection,
                      const struct request *request, struct error *err)
{
    AUTO_FD int reports = connection, output = -1, errors = -1, their_output = -1, their_errors = -1;
    const struct buffer *input = &request->input;
    fd_close(&job->input_file);
    if (fd_pipe(&output, &their_output) < 0 || fd_pipe(&errors, &their_errors) < 0 ||
        (input->length && (job->input_file = fd_from_bytes("stdin", input->data, input->length)) < 0))
        return error_set(err, errno, "make the call's streams");
    struct session_request sent = request_of(job, request);
    sent.restart = json_string_value(session->restart);
    sent.streams[0] = job->input.has_pipe ? job->input.ends[0] : job->input_file;
    sent.streams[1] = their_output;
    sent.streams[2] = their_errors;
    if (session_request_send(reports, &sent, err) < 0)
        return -1;
    const int ends[CHANNEL_END] = {-1, fd_take(&output), fd_take(&errors), fd_take(&reports)};
    if (child_follow(&job->supervisor, job->service->events, ends, err) < 0)
        return -1;
    json_decref(session->restart);
    session->restart = NULL;
    return 0;
}

void job_session_control(const struct job *job, struct session_control control)
{
    child_send(&job->supervisor, &control, sizeof control);
}

/* Sets *JOB to the call that RPC names, which must be one in a session that has a process. */
static int find_alive(struct job **job, const struct rpc_request *rpc, struct error *err)
{
    AUTO_JSON json_t *row = NULL;
    if (queue_find_with_lingering(job, &row, rpc, err) < 0)
        return -1;
    if (!member_string(*job ? (*job)->params : json_object_get(row, "request"), "session"))
        return rpc_error(err, RPC_INVALID_PARAMS, "%s is for a call in a session; cancel ends any call",
                         rpc->method);
    if (*job && (*job)->state == JOB_QUEUED)
        return rpc_error(err, RPC_BUSY, "busy: that call has yet to start");
    if (!*job || !child_is_open(&(*job)->supervisor))
        return rpc_error(err, RPC_NOT_FOUND, "that call has no process left");
    return 0;
}

/* 0 if VALUE names none. */
static int signal_of(const json_t *value)
{
    if (json_is_integer(value))
        return json_integer_value(value) > 0 && json_integer_value(value) < NSIG
                   ? (int)json_integer_value(value)
                   : 0;
    if (!rpc_is_text(value))
        return 0;
    const char *name = json_string_value(value);
    if (strncmp(name, "SIG", strlen("SIG")) == 0)
        name += strlen("SIG");
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && strcmp(sigabbrev_np(number), name) == 0)
            return number;
    return 0;
}

int job_session_signal(const struct rpc_request *rpc, struct error *err)
{
    struct job *job;
    int number = signal_of(json_object_get(rpc->params, "signal"));
    if (!number)
        return rpc_error(err, RPC_INVALID_PARAMS,
                         "signal: expected a name such as SIGINT or INT, or a number from 1 to %d", NSIG - 1);
    if (find_alive(&job, rpc, err) < 0)
        return -1;
    job_session_control(job, (struct session_control){.kind = SESSION_SIGNAL, .number = number});
    rpc_answer(rpc, json_object());
    return 0;
}

int job_session_resize(const struct rpc_request *rpc, struct error *err)
{
    struct job *job;
    struct winsize size;
    if (request_read_size(&size, rpc->params, err) < 0 || find_alive(&job, rpc, err) < 0)
        return -1;
    if (!request_has_terminal(job->params))
        return rpc_error(err, RPC_INVALID_PARAMS, "that call was not started with tty");
    job_session_control(job, (struct session_control){.kind = SESSION_RESIZE, .size = size});
    rpc_answer(rpc, json_object());
    return 0;
}
