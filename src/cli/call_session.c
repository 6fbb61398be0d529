/* One call through the service, from the request to its result. */
#include "cli/call_session.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "call/prompt.h"
#include "call/pump.h"
#include "cli/call_report.h"
#include "cli/cli.h"
#include "cli/report.h"

enum {
    RUN_ID = 1,
    OTHER_ID = 2,
    UNHEEDED_ID = 3,
    HELD_MESSAGES = 256, /* read ahead while a question is on the terminal */
    RETRY_MS = 100,
    STALL_MS = 1000
};

static const char *const stream_names[] = {"stdout", "stderr"};

/* A call with no key that has not started cannot be named; the service drops it with the connection. */
static void cancel(struct call_session *session, int signal)
{
    const char *key = wire_text(session->request, "key");
    session->leaving = session->signal || session->socket < 0 || (!*key && !*session->id);
    session->signal = session->signal ? session->signal : signal;
    if (!session->leaving)
        wire_send(session->socket, OTHER_ID, "cancel",
                  json_pack("{ss}", *key ? "key" : "id", *key ? key : session->id));
}

static void take_signal(struct call_session *session)
{
    struct signalfd_siginfo info;
    if (read(session->signals, &info, sizeof info) == sizeof info)
        cancel(session, (int)info.ssi_signo);
}

/* Waits for FD, a signal or the timeout, and returns whether FD is ready. */
static bool await(struct call_session *session, int fd, short events, int timeout_ms)
{
    struct pollfd fds[] = {{fd, events, 0}, {session->signals, POLLIN, 0}};
    poll(fds, COUNT(fds), timeout_ms);
    if (fds[1].revents)
        take_signal(session);
    return fds[0].revents;
}

static void give_up_writing(struct call_session *session, int code, const char *what)
{
    if (code != EPIPE)
        error_format(&session->trouble, code, "write the %s", what);
    if (!session->signal)
        cancel(session, code == EPIPE ? SIGPIPE : SIGTERM);
}

/* In pieces that a pipe takes without blocking, so that a reader that stalls cannot hold up a signal. */
static void write_out(struct call_session *session, int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length && session->pass_through;) {
        bool canceled = session->signal;
        size_t piece = length - done < PIPE_BUF ? length - done : PIPE_BUF;
        if (!await(session, fd, POLLOUT, canceled ? STALL_MS : -1)) {
            session->pass_through = !canceled;
        } else if (fd_write_all(fd, bytes + done, piece) == 0) {
            done += piece;
        } else {
            give_up_writing(session, errno, "output");
            session->pass_through = false;
        }
        session->display.is_cut |= !session->pass_through;
    }
}

static void write_output(struct call_session *session, int fd, const char *bytes, size_t length)
{
    if (length && (fd == STDERR_FILENO || session->is_joined))
        session->mid_line = bytes[length - 1] != '\n';
    if (!display_is_terminal(&session->display, fd)) {
        write_out(session, fd, bytes, length);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    display_add_output(&session->display, fd, &text, bytes, length);
    write_out(session, fd, text.data, text.length);
}

static void write_own_lines(struct call_session *session, const struct buffer *lines)
{
    AUTO_BUFFER struct buffer text = {0};
    if (display_is_terminal(&session->display, STDERR_FILENO)) {
        display_add_own_lines(&session->display, &text, lines);
        lines = &text;
    }
    write_out(session, STDERR_FILENO, lines->data, lines->length);
}

/* Undoes what the tool has left changed in the terminal. */
static void end_output(struct call_session *session)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO_BUFFER struct buffer text = {0};
        display_add_end(&session->display, fd, &text);
        write_out(session, fd, text.data, text.length);
    }
}

/* For a line that tells of a gap in the output. */
static void start_line(struct call_session *session)
{
    end_output(session);
    const char *start = display_line_start(&session->display);
    if (start)
        write_out(session, STDERR_FILENO, start, strlen(start));
}

static void show_violations(struct call_session *session)
{
    if (!session->unshown.length || session->mid_line || clock_now_us() < session->due_us)
        return;
    write_own_lines(session, &session->unshown);
    buffer_free(&session->unshown);
    session->shown = session->heard;
}

static void print(struct call_session *session, size_t stream, const char *bytes, size_t length)
{
    int fd = STDOUT_FILENO + (int)stream;
    const char *newline = session->unshown.length && length ? memrchr(bytes, '\n', length) : NULL;
    size_t head = newline ? (size_t)(newline + 1 - bytes) : 0;
    session->printed[stream] += length;
    write_output(session, fd, bytes, head);
    show_violations(session);
    if (head < length)
        write_output(session, fd, bytes + head, length - head);
}

/* After a gap, as from a lost connection, the rest wait for the result. */
static void hear_violation(struct call_session *session, const json_t *event)
{
    if (!session->shows_violations || !session->following || wire_count(event, "seq") != session->heard + 1)
        return;
    struct violation violation = call_report_read_violation(event);
    report_add_violation(&session->unshown, &violation);
    session->heard++;
}

/* Prints what no event brought. The result has it, but for the middle of a stream that was truncated. */
static void print_rest(struct call_session *session, size_t index)
{
    const json_t *stream = json_object_get(session->result, stream_names[index]);
    AUTO_BUFFER struct buffer kept = {0};
    wire_add_bytes(&kept, stream);
    uint64_t *printed = &session->printed[index], total = wire_count(stream, "bytes");
    uint64_t head = wire_count(stream, "head_bytes");
    if (head > kept.length || kept.length > total)
        return;
    uint64_t tail = total - (kept.length - head); /* where the tail starts in the whole stream */
    if (*printed < head)
        print(session, index, buffer_text(&kept) + *printed, head - *printed);
    if (*printed < tail && session->pass_through) {
        start_line(session);
        cli_say("%" PRIu64 " bytes of %s are left out here: the service kept only what limits.output allows",
                tail - *printed, stream_names[index]);
    }
    *printed = *printed < tail ? tail : *printed;
    if (*printed < total)
        print(session, index, buffer_text(&kept) + head + (*printed - tail), total - *printed);
}

/* Reads into the inbox, where a line that is not JSON becomes null. False at the connection's end. */
static bool receive(struct call_session *session)
{
    if (wire_read(&session->reader, session->socket) <= 0)
        return false;
    size_t length;
    for (const char *line; (line = wire_next_line(&session->reader, &length));) {
        json_t *message = wire_parse(line, length, NULL);
        json_array_append_new(session->inbox, message ? message : json_null());
    }
    return true;
}

static bool is_decided(const struct call_session *session, const char *ask_id)
{
    for (size_t i = 0; i < json_array_size(session->inbox); i++) {
        const json_t *event = json_object_get(json_array_get(session->inbox, i), "params");
        if (wire_text_is(event, "type", "decision") && wire_text_is(event, "ask_id", ask_id))
            return true;
    }
    return false;
}

/* The tool's output waits in the inbox meanwhile, so it cannot draw over the question. */
static enum prompt_answer follow_prompt(struct call_session *session, struct prompt *prompt,
                                        const char *ask_id)
{
    enum prompt_answer answer = PROMPT_PENDING;
    while (answer == PROMPT_PENDING && !session->signal && !is_decided(session, ask_id)) {
        uint64_t now = clock_now_us(), due = prompt->watch.deadline_us;
        struct pollfd fds[] = {
            {prompt->watch.fd, prompt->watch.events, 0},
            {session->socket, json_array_size(session->inbox) < HELD_MESSAGES ? POLLIN : 0, 0},
            {session->signals, POLLIN, 0}};
        poll(fds, COUNT(fds), !due ? -1 : due > now ? (int)((due - now) / 1000) + 1 : 0);
        if (fds[2].revents)
            take_signal(session);
        if (fds[1].revents && !receive(session))
            break;
        answer = prompt_step(prompt);
    }
    return answer;
}

/* With no terminal the answer is no, at once, as with `run`. */
static void ask(struct call_session *session, const json_t *event)
{
    const char *ask_id = wire_text(event, "ask_id");
    AUTO_BUFFER struct buffer question = {0};
    buffer_printf(&question, "allow the tool to %s %s ?", wire_text(event, "op"), wire_text(event, "target"));
    struct prompt prompt = {.watch.fd = -1};
    enum prompt_answer answer = prompt_open(&prompt, question.data, true);
    if (answer == PROMPT_PENDING)
        answer = follow_prompt(session, &prompt, ask_id);
    prompt_close(&prompt, answer == PROMPT_PENDING ? "(no answer)" : "");
    /* If a no is refused, the question was denied already; only a refused yes is news. */
    if (answer != PROMPT_PENDING)
        wire_send(session->socket, answer == PROMPT_YES ? OTHER_ID : UNHEEDED_ID, "answer",
                  json_pack("{ss sb}", "ask_id", ask_id, "allow", answer == PROMPT_YES));
    if (answer == PROMPT_INTERRUPTED)
        cancel(session, SIGINT);
}

/* The service runs an interrupted call again, under a new id, if it can have had no effect. */
static void note_attempt(struct call_session *session, const char *id)
{
    if (strcmp(session->id, id) == 0)
        return;
    if (session->pass_through && (session->printed[0] || session->printed[1])) {
        start_line(session);
        cli_say("the call was interrupted and ran again, so its output starts over");
    }
    session->printed[0] = session->printed[1] = 0;
    session->shown = session->heard = 0;
    buffer_free(&session->unshown);
    session->due_us = clock_now_us() + INTERJECTION_PERIOD_MS * 1000UL;
    snprintf(session->id, sizeof session->id, "%s", id);
}

static void take_event(struct call_session *session, json_t *event)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (wire_text_is(event, "type", "output")) {
        wire_add_bytes(&bytes, event);
        if (session->following)
            print(session, wire_text_is(event, "stream", "stderr"), bytes.data, bytes.length);
        return;
    }
    if (wire_text_is(event, "type", "start")) {
        note_attempt(session, wire_text(event, "id"));
        session->following = true;
    }
    if (wire_text_is(event, "type", "violation"))
        hear_violation(session, event);
    if (session->log < 0 || wire_text_is(event, "type", "result"))
        return;
    json_object_del(event, "request");
    text_add_json_line(&bytes, event);
    if (fd_write_all(session->log, bytes.data, bytes.length) < 0)
        give_up_writing(session, errno, "log");
}

static int take_message(struct call_session *session, const json_t *message, struct error *err)
{
    json_t *event = json_object_get(message, "params");
    const json_t *refusal = json_object_get(message, "error");
    if (!json_is_object(message))
        return error_set(err, 0, "%s does not answer in JSON-RPC; name the socket of tooljail serve",
                         session->path);
    if (wire_text_is(message, "method", "event"))
        take_event(session, event);
    else if (refusal && wire_count(message, "id") == OTHER_ID)
        cli_say("%s", wire_text(refusal, "message"));
    else if (refusal && wire_count(message, "id") != UNHEEDED_ID)
        return error_set(err, 0, "%s", wire_text(refusal, "message"));
    else if (wire_count(message, "id") == RUN_ID)
        session->result = json_incref(json_object_get(message, "result"));
    if (wire_text_is(event, "type", "ask"))
        ask(session, event);
    return 0;
}

/* An error with a code is the connection's; one without is the service's answer. */
static int converse(struct call_session *session, struct error *err)
{
    wire_send(session->socket, RUN_ID, "run", json_incref(session->request));
    while (!session->result && !session->leaving) {
        AUTO_JSON json_t *message = json_incref(json_array_get(session->inbox, 0));
        json_array_remove(session->inbox, 0);
        if (message && take_message(session, message, err) < 0)
            return -1;
        if (!session->result)
            show_violations(session);
        int timeout_ms = session->unshown.length ? RETRY_MS : -1;
        if (!message && await(session, session->socket, POLLIN, timeout_ms) && !receive(session))
            return error_set(err, ECONNRESET, "the service at %s went away during the call", session->path);
    }
    return 0;
}

static int attempt(struct call_session *session, struct error *err)
{
    session->inbox = json_array();
    session->socket = wire_connect(session->path, err);
    int status = session->socket < 0 ? -1 : converse(session, err);
    fd_close(&session->socket);
    buffer_free(&session->reader.bytes);
    session->reader = (struct wire_reader){0};
    json_decref(session->inbox);
    session->following = false;
    return status;
}

/* With its key, the same request joins the call or collects its result. */
static int persist(struct call_session *session, struct error *err)
{
    for (uint64_t lost_us = 0;;) {
        uint64_t began_us = clock_now_us();
        if (attempt(session, err) == 0)
            return 0;
        if (!*wire_text(session->request, "key") ||
            (err->code != ECONNRESET && err->code != ECONNREFUSED && err->code != ENOENT))
            return -1;
        /* Only a connection that lasted restarts the clock: a service may hang up at once, every time. */
        if (!lost_us || clock_now_us() - began_us > 1000000)
            lost_us = clock_now_us();
        await(session, -1, 0, RETRY_MS);
        if (session->signal || (clock_now_us() - lost_us) / 1000 >= session->reconnect_ms)
            return error_advise(err, "the same command collects the result later");
    }
}

static void advise(const struct call_session *session, struct error *err)
{
    if (err->code == ENOENT || err->code == ECONNREFUSED)
        error_append(err, "start tooljail serve there, or correct --socket or TOOLJAIL_SOCKET");
    else if (err->code == EACCES)
        error_append(err, "another user's service needs --allow-uid %u", getuid());
    else if (err->code == ECONNRESET && !*wire_text(session->request, "key"))
        error_append(err, "it may have had some of its effects; a call with --key can be sent again safely");
}

/* The service knows nothing of our terminal, so what was taken out for it is added to its result here. */
static void close_display(struct call_session *session)
{
    end_output(session);
    if (display_may_have_lost_lines(&session->display))
        session->shown = 0;
    struct notices notices = {0};
    display_report(&session->display, &notices);
    for (size_t i = 0; session->result && i < notices.count; i++) {
        if (!json_object_get(session->result, "notices"))
            json_object_set_new(session->result, "notices", json_array());
        json_array_append_new(json_object_get(session->result, "notices"), notice_to_json(&notices.items[i]));
    }
    notices_free(&notices);
}

int call_session_run(struct call_session *session, struct error *err)
{
    static const int canceling[] = {SIGTERM, SIGHUP, SIGINT};
    sigset_t taken, before;
    sigemptyset(&taken);
    for (size_t i = 0; i < COUNT(canceling); i++) {
        struct sigaction action;
        if (sigaction(canceling[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, canceling[i]);
    }
    session->signals = signalfd(-1, &taken, SFD_CLOEXEC);
    if (session->signals < 0)
        return error_set(err, errno, "signalfd");
    sigprocmask(SIG_BLOCK, &taken, &before);
    session->is_joined = fd_same_file(STDOUT_FILENO, STDERR_FILENO);
    if (session->pass_through)
        display_open(&session->display);
    int status = persist(session, err);
    buffer_free(&session->unshown);
    if (status < 0)
        advise(session, err);
    if (session->result)
        note_attempt(session, wire_text(session->result, "id"));
    for (size_t i = 0; session->result && i < COUNT(stream_names); i++)
        print_rest(session, i);
    close_display(session);
    fd_close(&session->signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return session->trouble.code ? error_set(err, 0, "%s", session->trouble.message) : status;
}
