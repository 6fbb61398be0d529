/* One call through the service, from the request to its result. */
#include "programs/tooljail/call_exchange.h"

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

static bool is_decided(const struct call_exchange *exchange, const char *ask_id)
{
    for (size_t i = 0; i < json_array_size(exchange->inbox.messages); i++) {
        const json_t *event = rpc_unpack_reply(json_array_get(exchange->inbox.messages, i)).event;
        if (member_is(event, "type", "decision") && member_is(event, "ask_id", ask_id))
            return true;
    }
    return false;
}

/* The tool's output waits in the inbox meanwhile, so it cannot draw over the question. */
static enum prompt_answer follow_prompt(struct call_exchange *exchange, struct prompt *prompt,
                                        const char *ask_id)
{
    enum prompt_answer answer = PROMPT_PENDING;
    while (answer == PROMPT_PENDING && !exchange->signal && !is_decided(exchange, ask_id)) {
        uint64_t now = clock_now_us(), due = prompt->watch.deadline_us;
        struct pollfd fds[] = {
            {prompt->watch.fd, prompt->watch.events, 0},
            {exchange->socket, json_array_size(exchange->inbox.messages) < HELD_MESSAGES ? POLLIN : 0, 0},
            {exchange->signals, POLLIN, 0}};
        int left_ms = due > now ? (int)((due - now) / 1000) + 1 : 0;
        poll(fds, COUNT(fds), due ? left_ms : -1);
        if (fds[2].revents)
            call_link_handle_signal(exchange);
        if (fds[1].revents && !rpc_inbox_read(&exchange->inbox, exchange->socket))
            break;
        answer = prompt_step(prompt);
    }
    return answer;
}

/* With no terminal the answer is no, at once, as with `run`. */
static void prompt_user(struct call_exchange *exchange, const json_t *event)
{
    const char *ask_id = member_text(event, "ask_id");
    AUTO_BUFFER struct buffer question = {0};
    buffer_printf(&question, "allow the tool to %s %s ?", member_text(event, "op"),
                  member_text(event, "target"));
    struct prompt prompt = {.watch.fd = -1};
    enum prompt_answer answer = prompt_open(&prompt, question.data, true);
    if (answer == PROMPT_PENDING)
        answer = follow_prompt(exchange, &prompt, ask_id);
    prompt_close(&prompt, answer == PROMPT_PENDING ? "(no answer)" : "");
    /* If a no is refused, the question was already denied. Only a refused yes is worth a message. */
    if (answer != PROMPT_PENDING)
        rpc_send(exchange->socket, answer == PROMPT_YES ? CALL_OTHER_ID : CALL_IGNORED_ID, "answer",
                 json_pack("{ss sb}", "ask_id", ask_id, "allow", answer == PROMPT_YES));
    if (answer == PROMPT_INTERRUPTED)
        call_link_cancel(exchange, SIGINT);
}

static void handle_event(struct call_exchange *exchange, json_t *event)
{
    call_print_follow(exchange, member_text(event, "id"));
    if (member_is(event, "type", "output")) {
        call_print_output(exchange, event);
        return;
    }
    if (member_is(event, "type", "start")) {
        call_feed_follow(&exchange->feed, exchange->id);
        exchange->following = true;
    }
    if (member_is(event, "type", "violation"))
        call_print_queue_violation(exchange, event);
    if (exchange->log < 0 || member_is(event, "type", "result"))
        return;
    AUTO_BUFFER struct buffer line = {0};
    json_object_del(event, "request");
    text_add_json_line(&line, event);
    if (fd_write_all(exchange->log, line.data, line.length) < 0)
        call_print_fail(exchange, errno, "log");
}

static int handle_message(struct call_exchange *exchange, const json_t *message, struct error *err)
{
    struct rpc_reply reply = rpc_unpack_reply(message);
    if (!json_is_object(message))
        return error_set(err, 0, "%s does not answer in JSON-RPC; name the socket of tooljail serve",
                         exchange->path);
    if (reply.event) {
        handle_event(exchange, reply.event);
    } else if (reply.error && reply.id == CALL_OTHER_ID) {
        cli_print("%s", reply.reason);
    } else if (reply.error && reply.id != CALL_IGNORED_ID) {
        exchange->takes_other_stdin = json_object_get(json_object_get(reply.error, "data"), "open_stdin");
        return call_link_refused(&reply, err);
    } else if (reply.id == CALL_STDIN_ID) {
        call_feed_handle_answer(&exchange->feed, reply.result);
    } else if (reply.id == CALL_RUN_ID) {
        exchange->result = json_incref(reply.result);
        /* After a reconnection the stored result is of this command's own call, so it is not a replay. */
        if (exchange->was_disconnected)
            output_unmark_replayed(reply.result);
        call_feed_handle_result(&exchange->feed, reply.result);
    }
    if (member_is(reply.event, "type", "ask"))
        prompt_user(exchange, reply.event);
    return 0;
}

static int feed(struct call_exchange *exchange, struct error *err)
{
    json_t *params = NULL;
    if (call_feed_step(&exchange->feed, &params, err) < 0)
        return -1;
    if (params)
        rpc_send(exchange->socket, CALL_STDIN_ID, "write_stdin", params);
    return 0;
}

static bool is_over(const struct call_exchange *exchange)
{
    return exchange->abandoned ||
           (exchange->result && (exchange->signal || call_feed_is_complete(&exchange->feed)));
}

/* Returns whether the socket is readable. */
static bool await_message_or_stdin(struct call_exchange *exchange)
{
    struct pollfd fds[] = {{exchange->socket, POLLIN, 0},
                           {exchange->signals, POLLIN, 0},
                           {exchange->feed.needs_stdin ? STDIN_FILENO : -1, POLLIN, 0}};
    if (exchange->result && exchange->feed.needs_stdin && !exchange->has_reported_waiting &&
        poll(fds, COUNT(fds), CALL_INPUT_QUIET_MS) == 0) {
        call_input_report_waiting();
        exchange->has_reported_waiting = true;
    }
    poll(fds, COUNT(fds), exchange->unshown.length ? UNSHOWN_RETRY_MS : -1);
    if (fds[1].revents)
        call_link_handle_signal(exchange);
    return fds[0].revents;
}

/*
 * The code is EPIPE if the service cannot have taken the request: it could not be sent, or it was the only
 * one and the service closed the connection with part of it unread, which a Unix socket shows as ECONNRESET.
 */
static int fail_as_disconnected(const struct call_exchange *exchange, bool was_sent, struct error *err)
{
    bool is_unread = errno == ECONNRESET && !*exchange->id && !*member_text(exchange->request, "key");
    if (!was_sent || is_unread)
        return error_set(err, EPIPE, "the service at %s did not take the call", exchange->path);
    return error_set(err, ECONNRESET, "the service at %s went away during the call", exchange->path);
}

/* An error with a code is the connection's, or "busy"; one without is the service's answer. */
static int exchange_messages(struct call_exchange *exchange, struct error *err)
{
    bool was_sent = rpc_send(exchange->socket, CALL_RUN_ID, "run", json_incref(exchange->request));
    call_feed_restart(&exchange->feed);
    while (!is_over(exchange)) {
        AUTO_JSON json_t *message = rpc_inbox_take(&exchange->inbox);
        if ((message && handle_message(exchange, message, err) < 0) || feed(exchange, err) < 0)
            return -1;
        if (!exchange->result)
            call_print_violations(exchange);
        if (!message && !is_over(exchange) && await_message_or_stdin(exchange) &&
            !rpc_inbox_read(&exchange->inbox, exchange->socket))
            return fail_as_disconnected(exchange, was_sent, err);
    }
    return 0;
}

static int attempt(struct call_exchange *exchange, struct error *err)
{
    exchange->socket = rpc_connect(exchange->path, err);
    exchange->was_connected |= exchange->socket >= 0;
    int status = -1;
    if (exchange->socket >= 0)
        status = exchange_messages(exchange, err);
    fd_close(&exchange->socket);
    rpc_inbox_clear(&exchange->inbox);
    exchange->following = false;
    /* It may be the result for other input. */
    if (status < 0 || !call_feed_is_complete(&exchange->feed)) {
        json_decref(exchange->result);
        exchange->result = NULL;
    }
    return status;
}

/* A keyed request is safe to repeat. Any other is repeated only if the service cannot have read it. */
static int attempt_with_retries(struct call_exchange *exchange, struct error *err)
{
    bool has_key = *member_text(exchange->request, "key");
    struct call_outage outage = {0};
    for (;;) {
        uint64_t began_us = clock_now_us();
        if (attempt(exchange, err) == 0)
            return 0;
        exchange->was_disconnected |= err->code == ECONNRESET;
        if (!has_key && err->code == ECONNRESET)
            return -1;
        if (call_link_retry(exchange, &outage, began_us, err))
            continue;
        if (has_key && outage.since_us && err->code)
            error_append(err, "the same command collects the result later");
        return -1;
    }
}

static void add_advice(const struct call_exchange *exchange, struct error *err)
{
    if (err->code == ENOENT || err->code == ECONNREFUSED)
        error_append(err, "start tooljail serve there, or correct --socket or TOOLJAIL_SOCKET");
    else if (err->code == EACCES)
        error_append(err, "another user's service needs --allow-uid %u", getuid());
    else if (err->code == ECONNRESET && !*member_text(exchange->request, "key"))
        error_append(err, "it may have had some of its effects; a call with --key can be sent again safely");
}

int call_exchange_run(struct call_exchange *exchange, struct error *err)
{
    sigset_t handled, before, canceling = SIGNAL_SET(SIGTERM, SIGHUP, SIGINT);
    supervisor_signals(&handled); /* without those that the caller ignores */
    sigandset(&handled, &handled, &canceling);
    exchange->signals = signalfd(-1, &handled, SFD_CLOEXEC);
    if (exchange->signals < 0)
        return error_set(err, errno, "signalfd");
    sigprocmask(SIG_BLOCK, &handled, &before);
    exchange->is_joined = fd_same_file(STDOUT_FILENO, STDERR_FILENO);
    if (exchange->pass_through)
        display_open(&exchange->display);
    int status = attempt_with_retries(exchange, err);
    if (status < 0)
        add_advice(exchange, err);
    call_print_finish(exchange);
    fd_close(&exchange->signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (exchange->write_error.code)
        return error_set(err, 0, "%s", exchange->write_error.message);
    if (status == 0 && exchange->missing.message[0] && !output_predates_keeping(exchange->result))
        return error_set(err, 0, "%s", exchange->missing.message);
    return status;
}
