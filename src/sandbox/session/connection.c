/* A session's clients: their requests, their control records, and what waits to be sent to them. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "sandbox/session/session.h"

enum {
    BEHIND_MAX = 16 << 20, /* bytes of events that a client has not read */
    RETRY_US = 50 * 1000
};

/* Never blocks: a client that has stopped must not hold the others up. Hold `outbox_lock`. */
static void flush(struct session_connection *connection)
{
    struct buffer *outbox = &connection->outbox;
    if (!outbox->length)
        return;
    ssize_t sent = send(connection->watch.fd, outbox->data + connection->sent,
                        outbox->length - connection->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if ((sent < 0 && errno != EAGAIN) || (sent > 0 && (connection->sent += (size_t)sent) == outbox->length)) {
        buffer_free(outbox);
        connection->sent = 0;
    }
}

bool session_connection_queue(struct session_connection *connection, json_t *message)
{
    bool has_room = connection->outbox.length - connection->sent < BEHIND_MAX;
    bool was_empty = connection->outbox.length == 0;
    text_add_json_line(&connection->outbox, message);
    json_decref(message);
    flush(connection);
    if (was_empty && connection->outbox.length)
        session_wake(connection->session);
    return has_room;
}

void session_connection_answer(struct session_connection *connection, json_t *message)
{
    pthread_mutex_lock(&connection->session->outbox_lock);
    session_connection_queue(connection, message);
    pthread_mutex_unlock(&connection->session->outbox_lock);
    connection->is_answered = true;
}

void session_connection_refuse(struct session_connection *connection, const struct error *err)
{
    session_connection_answer(connection,
                              json_pack("{ss so}", "type", "error", "message", text_json(err->message)));
}

static void close_connection(struct session_connection *connection)
{
    if (connection->call)
        session_call_disconnect(connection->call);
    fd_close(&connection->watch.fd);
}

static json_t *answer_query(struct session *session, const struct session_request *request, struct error *err)
{
    switch (request->options.kind) {
    case SESSION_DESCRIBE:
        return json_pack("{ss so}", "type", "session", "session", session_describe(session));
    case SESSION_PROCESSES:
        return json_pack("{ss so}", "type", "processes", "processes", session_processes_list(session));
    case SESSION_LOGS:
        return session_logs(session);
    case SESSION_PUBLISH:
        return session_network_publish(session, request, err);
    default:
        return session_network_allow(session, request, err);
    }
}

static void serve_request(struct session_connection *connection, const struct session_request *request)
{
    struct session *session = connection->session;
    struct error err;
    if (!session->is_built) {
        session_connection_refuse(connection, &session->result.error);
    } else if (request->options.kind == SESSION_STOP) {
        connection->awaits_end = session->was_stopped = true;
        session_end(session, OUTCOME_CANCELED, "when it was stopped");
    } else if (session->phase != SESSION_SERVING) {
        error_format(&err, 0, "the session has ended %s", session->reason.message);
        session_connection_answer(connection, json_pack("{ss so sb}", "type", "error", "message",
                                                        text_json(err.message), "is_ending", true));
    } else {
        json_t *answer = answer_query(session, request, &err);
        if (answer)
            session_connection_answer(connection, answer);
        else
            session_connection_refuse(connection, &err);
    }
}

static void read_request(struct session_connection *connection)
{
    const struct session *session = connection->session;
    AUTO_ARENA struct arena arena = {0};
    struct session_request request;
    struct error err;
    int status = session_request_receive(&request, connection->watch.fd, &arena, &err);
    connection->has_request = status == 0 || err.code != EAGAIN;
    if (status == 0 && request.options.kind == SESSION_RUN &&
        (session->phase == SESSION_SERVING || !session->is_built)) {
        session_call_create(connection, &request, &arena);
        return;
    }
    if (status == 0)
        serve_request(connection, &request);
    else if (connection->has_request)
        session_connection_refuse(connection, &err);
    session_request_close(&request);
}

static void read_control(struct session_connection *connection)
{
    struct session_control control;
    ssize_t length = recv(connection->watch.fd, &control, sizeof control, MSG_DONTWAIT);
    if (length == sizeof control && connection->call)
        session_call_control(connection->call, &control);
    else if (length != sizeof control && (length >= 0 || errno != EAGAIN))
        close_connection(connection);
}

static void on_ready(void *owner)
{
    struct session_connection *connection = owner;
    if (connection->has_request)
        read_control(connection);
    else
        read_request(connection);
}

void session_connections_accept(void *owner)
{
    struct session *session = owner;
    int fd;
    session->accepting.fd = session->claim->listener;
    while ((fd = accept4(session->claim->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
        struct session_connection *connection = memory_alloc(sizeof *connection);
        *connection = (struct session_connection){
            .session = session,
            .watch = {.fd = fd, .events = POLLIN, .ready = on_ready, .owner = connection}};
        loop_add(&session->whole.loop, &connection->watch);
        TAILQ_INSERT_TAIL(&session->connections, connection, link);
        read_request(connection);
    }
    /* The socket stays readable, so the loop would spin. */
    if (errno == EMFILE || errno == ENFILE) {
        session->accepting.fd = -1;
        session->accepting.deadline_us = clock_now_us() + RETRY_US;
    }
}

void session_connections_update(struct session *session)
{
    for (struct session_connection *connection = TAILQ_FIRST(&session->connections), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, link);
        pthread_mutex_lock(&session->outbox_lock);
        flush(connection);
        bool is_flushed = connection->outbox.length == 0;
        pthread_mutex_unlock(&session->outbox_lock);
        connection->watch.events = is_flushed ? POLLIN : POLLIN | POLLOUT;
        if (is_flushed && connection->is_answered)
            close_connection(connection);
        if (connection->watch.fd >= 0)
            continue;
        loop_remove(&session->whole.loop, &connection->watch);
        TAILQ_REMOVE(&session->connections, connection, link);
        buffer_free(&connection->outbox);
        free(connection);
    }
}
