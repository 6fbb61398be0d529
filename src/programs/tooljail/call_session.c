/* One call through the service, from the request to its result. */
#include "programs/tooljail/call_session.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/cmdline/cli.h"
#include "programs/tooljail/call_link.h"
#include "programs/tooljail/call_print.h"
#include "sandbox/supervisor/prompt.h"
#include "sandbox/supervisor/supervisor.h"

enum {
    HELD_MESSAGES = 256, /* read ahead while a question is on the terminal */
    UNSHOWN_RETRY_MS = 100
};

static bool is_decided(const struct call_session *session, const char *ask_id)
{
    for (size_t i = 0; i < json_array_size(session->inbox.messages); i++) {
        const json_t *event = rpc_unpack_reply(json_array_get(session->inbox.messages, i)).event;
        if (member_is(event, "type", "decision") && member_is(event, "ask_id", ask_id))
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
            {session->socket, json_array_size(session->inbox.messages) < HELD_MESSAGES ? POLLIN : 0, 0},
            {session->signals, POLLIN, 0}};
        int left_ms = due > now ? (int)((due - now) / 1000) + 1 : 0;
        poll(fds, COUNT(fds), due ? left_ms : -1);
        if (fds[2].revents)
            call_link_handle_signal(session);
        if (fds[1].revents && !rpc_inbox_read(&session->inbox, session->socket))
            break;
        answer = prompt_step(prompt);
    }
    return answer;
}

/* With no terminal the answer is no, at once, as with `run`. */
static void prompt_user(struct call_session *session, const json_t *event)
{
    const char *ask_id = member_text(event, "ask_id");
    AUTO_BUFFER struct buffer question = {0};
    buffer_printf(&question, "allow the tool to %s %s ?", member_text(event, "op"),
                  member_text(event, "target"));
    struct prompt prompt = {.watch.fd = -1};
    enum prompt_answer answer = prompt_open(&prompt, question.data, true);
    if (answer == PROMPT_PENDING)
        answer = follow_prompt(session, &prompt, ask_id);
    prompt_close(&prompt, answer == PROMPT_PENDING ? "(no answer)" : "");
    /* If a no is refused, the question was already denied. Only a refused yes is worth a message. */
    if (answer != PROMPT_PENDING)
        rpc_send(session->socket, answer == PROMPT_YES ? CALL_OTHER_ID : CALL_IGNORED_ID, "answer",
                 json_pack("{ss sb}", "ask_id", ask_id, "allow", answer == PROMPT_YES));
    if (answer == PROMPT_INTERRUPTED)
        call_link_cancel(session, SIGINT);
}

static void handle_event(struct call_session *session, json_t *event)
{
    call_print_follow(session, member_text(event, "id"));
    if (member_is(event, "type", "output")) {
        call_print_output(session, event);
        return;
    }
    if (member_is(event, "type", "start")) {
        call_feed_follow(&session->feed, session->id);
        session->following = true;
    }
    if (member_is(event, "type", "violation"))
        call_print_queue_violation(session, event);
    if (session->log < 0 || member_is(event, "type", "result"))
        return;
    AUTO_BUFFER struct buffer line = {0};
    json_object_del(event, "request");
    text_add_json_line(&line, event);
    if (fd_write_all(session->log, line.data, line.length) < 0)
        call_print_fail(session, errno, "log");
}

static int handle_message(struct call_session *session, const json_t *message, struct error *err)
{
    struct rpc_reply reply = rpc_unpack_reply(message);
    if (!json_is_object(message))
        return error_set(err, 0, "%s does not answer in JSON-RPC; name the socket of tooljail serve",
                         session->path);
    if (reply.event) {
        handle_event(session, reply.event);
    } else if (reply.error && reply.id == CALL_OTHER_ID) {
        cli_print("%s", reply.reason);
    } else if (reply.error && reply.id != CALL_IGNORED_ID) {
        session->takes_other_stdin = json_object_get(json_object_get(reply.error, "data"), "open_stdin");
        return call_link_refused(&reply, err);
    } else if (reply.id == CALL_STDIN_ID) {
        call_feed_handle_answer(&session->feed, reply.result);
    } else if (reply.id == CALL_RUN_ID) {
        session->result = json_incref(reply.result);
        /* After a reconnection the stored result is of this command's own call, so it is not a replay. */
        if (session->was_disconnected)
            output_unmark_replayed(reply.result);
        call_feed_handle_result(&session->feed, reply.result);
    }
    if (member_is(reply.event, "type", "ask"))
        prompt_user(session, reply.event);
    return 0;
}

static int feed(struct call_session *session, struct error *err)
{
    json_t *params = NULL;
    if (call_feed_step(&session->feed, &params, err) < 0)
        return -1;
    if (params)
        rpc_send(session->socket, CALL_STDIN_ID, "write_stdin", params);
    return 0;
}

static bool is_over(const struct call_session *session)
{
    return session->abandoned ||
           (session->result && (session->signal || call_feed_is_complete(&session->feed)));
}

/* Returns whether the socket is readable. */
static bool await_message_or_stdin(struct call_session *session)
{
    struct pollfd fds[] = {{session->socket, POLLIN, 0},
                           {session->signals, POLLIN, 0},
                           {session->feed.needs_stdin ? STDIN_FILENO : -1, POLLIN, 0}};
    if (session->result && session->feed.needs_stdin && !session->has_reported_waiting &&
        poll(fds, COUNT(fds), CALL_INPUT_QUIET_MS) == 0) {
        call_input_report_waiting();
        session->has_reported_waiting = true;
    }
    poll(fds, COUNT(fds), session->unshown.length ? UNSHOWN_RETRY_MS : -1);
    if (fds[1].revents)
        call_link_handle_signal(session);
    return fds[0].revents;
}

/*
 * The code is EPIPE if the service cannot have taken the request: it could not be sent, or it was the only
 * one and the service closed the connection with part of it unread, which a Unix socket shows as ECONNRESET.
 */
static int fail_as_disconnected(const struct call_session *session, bool was_sent, struct error *err)
{
    bool is_unread = errno == ECONNRESET && !*session->id && !*member_text(session->request, "key");
    if (!was_sent || is_unread)
        return error_set(err, EPIPE, "the service at %s did not take the call", session->path);
    return error_set(err, ECONNRESET, "the service at %s went away during the call", session->path);
}

/* An error with a code is the connection's, or "busy"; one without is the service's answer. */
static int exchange_messages(struct call_session *session, struct error *err)
{
    bool was_sent = rpc_send(session->socket, CALL_RUN_ID, "run", json_incref(session->request));
    call_feed_restart(&session->feed);
    while (!is_over(session)) {
        AUTO_JSON json_t *message = rpc_inbox_take(&session->inbox);
        if ((message && handle_message(session, message, err) < 0) || feed(session, err) < 0)
            return -1;
        if (!session->result)
            call_print_violations(session);
        if (!message && !is_over(session) && await_message_or_stdin(session) &&
            !rpc_inbox_read(&session->inbox, session->socket))
            return fail_as_disconnected(session, was_sent, err);
    }
    return 0;
}

static int attempt(struct call_session *session, struct error *err)
{
    session->socket = rpc_connect(session->path, err);
    session->was_connected |= session->socket >= 0;
    int status = -1;
    if (session->socket >= 0)
        status = exchange_messages(session, err);
    fd_close(&session->socket);
    rpc_inbox_clear(&session->inbox);
    session->following = false;
    /* It may be the result for other input. */
    if (status < 0 || !call_feed_is_complete(&session->feed)) {
        json_decref(session->result);
        session->result = NULL;
    }
    return status;
}

/* A keyed request is safe to repeat. Any other is repeated only if the service cannot have read it. */
static int attempt_with_retries(struct call_session *session, struct error *err)
{
    bool has_key = *member_text(session->request, "key");
    struct call_outage outage = {0};
    for (;;) {
        uint64_t began_us = clock_now_us();
        if (attempt(session, err) == 0)
            return 0;
        session->was_disconnected |= err->code == ECONNRESET;
        if (!has_key && err->code == ECONNRESET)
            return -1;
        if (call_link_retry(session, &outage, began_us, err))
            continue;
        if (has_key && outage.since_us && err->code)
            error_append(err, "the same command collects the result later");
        return -1;
    }
}

static void add_advice(const struct call_session *session, struct error *err)
{
    if (err->code == ENOENT || err->code == ECONNREFUSED)
        error_append(err, "start tooljail serve there, or correct --socket or TOOLJAIL_SOCKET");
    else if (err->code == EACCES)
        error_append(err, "another user's service needs --allow-uid %u", getuid());
    else if (err->code == ECONNRESET && !*member_text(session->request, "key"))
        error_append(err, "it may have had some of its effects; a call with --key can be sent again safely");
}

int call_session_run(struct call_session *session, struct error *err)
{
    sigset_t handled, before, canceling = SIGNAL_SET(SIGTERM, SIGHUP, SIGINT);
    supervisor_signals(&handled); /* without those that the caller ignores */
    sigandset(&handled, &handled, &canceling);
    session->signals = signalfd(-1, &handled, SFD_CLOEXEC);
    if (session->signals < 0)
        return error_set(err, errno, "signalfd");
    sigprocmask(SIG_BLOCK, &handled, &before);
    session->is_joined = fd_same_file(STDOUT_FILENO, STDERR_FILENO);
    if (session->pass_through)
        display_open(&session->display);
    int status = attempt_with_retries(session, err);
    if (status < 0)
        add_advice(session, err);
    call_print_finish(session);
    fd_close(&session->signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (session->write_error.code)
        return error_set(err, 0, "%s", session->write_error.message);
    if (status == 0 && session->missing.message[0] && !output_predates_keeping(session->result))
        return error_set(err, 0, "%s", session->missing.message);
    return status;
}
