/* Flushes a connection that the tool has closed, and reports the bytes that the remote side never took. */
#include "sandbox/gateway/connection_state.h"

#include <stdio.h>

#include "lib/base/clock.h"

enum {
    MILLISECOND_US = 1000,
    STALL_SECONDS = 30,
    /* A connection that the tool has given up on still has this long to be checked, or to be made. */
    ABANDONED_US = 250 * MILLISECOND_US,
    /* How long a stalled connection is kept, when a new one needs its slot. */
    CROWDED_STALL_US = 2000 * MILLISECOND_US,
    /* TLS's close_notify, HTTP/2's GOAWAY and SMTP's QUIT often find their server gone. */
    GOODBYE_BYTES = 512,
    GOODBYE_US = 3000 * MILLISECOND_US,
    /* A client sends a request again if a connection that it kept turns out to have been reset. */
    REQUEST_BYTES = 64 << 10,
    /* Less than this leaves the tool's socket at once. */
    UPLOAD_BYTES = 32 << 10,
    /* For a server that has turned an upload down, and for a proxy's answer to a tool that has left. */
    SHORT_STALL_US = 2000 * MILLISECOND_US
};

bool connections_tool_has_closed(const struct connections *connections, const struct tool_socket *socket)
{
    return connections->draining || tool_socket_state(connections->diag, socket) == TOOL_SOCKET_CLOSED;
}

static bool tool_has_closed(const struct connection *connection)
{
    return connection->delivery.tool_closed ||
           connections_tool_has_closed(connection->all, &connection->socket);
}

/* What the tool's own socket still holds is not known, so `waiting` is the least that there is. */
static struct relay_progress progress_of(const struct connection *connection)
{
    struct relay_progress progress = {0};
    if (connection->relay)
        progress = relay_progress(connection->relay);
    else if (connection->kind != TO_JAIL)
        progress.waiting = tcp_unread(connection->client);
    if (connection->uplink)
        progress.waiting += connection->uplink->unsent(connection->uplink->owner);
    return progress;
}

/* What the policy has refused is a violation, and no loss. */
static void add_loss(const struct connection *connection, uint64_t bytes, const char *cause, bool fatal)
{
    if (bytes && !connection->refused && !progress_of(connection).was_refused)
        failures_add_loss(&connection->account->failures, connection->host, connection->port, bytes, cause,
                          fatal);
}

void delivery_note_tool_closed(struct connection *connection)
{
    /* The inspector still needs the server's bytes, to finish a TLS handshake. */
    if (connection->relay && !connection->uplink && !route_awaits_answer(connection))
        relay_drain(connection->relay);
    if (connection->delivery.tool_closed)
        return;
    connection->delivery.tool_closed = true;
    connection->delivery.taken_us = clock_now_us();
    connection->all->closed++;
}

void delivery_check_tool(void *owner)
{
    struct connection *connection = owner;
    if (tool_has_closed(connection))
        delivery_note_tool_closed(connection);
}

void delivery_note_rejected(struct connection *connection)
{
    uint64_t waiting = progress_of(connection).waiting;
    if (waiting && tool_has_closed(connection))
        add_loss(connection, waiting, "the connection could not be made", true);
}

void delivery_on_remote_end(void *owner)
{
    struct connection *connection = owner;
    connection->delivery.tool_warned = !tool_has_closed(connection);
    connection->delivery.taken_at_warning = progress_of(connection).taken;
}

/* Such as 401 or 413. */
static bool tool_has_read_reply(const struct connection *connection)
{
    if (connection->kind == TO_JAIL || !connection->relay)
        return false;
    if (connection->inspected)
        return connection->delivery.answered;
    return relay_jail_has_read_answer(connection->relay);
}

/* In other protocols that may have been a mere acknowledgement, or one of TLS's session tickets. */
static bool tool_has_read_response(const struct connection *connection)
{
    enum filter_state state = connection->filter.state;
    bool is_http = connection->inspected || (state != FILTER_START && state != FILTER_OPAQUE);
    return is_http && tool_has_read_reply(connection);
}

/* Whether the tool closed the connection with no sign that its bytes would be lost. */
static bool tool_is_unaware(const struct connection *connection)
{
    /* A server's clients break off all the time, and know that they have. */
    if (connection->kind == TO_JAIL)
        return connection->all->draining;
    return tool_has_closed(connection) && !tool_has_read_reply(connection);
}

void delivery_on_end(void *owner)
{
    struct connection *connection = owner;
    const struct delivery *delivery = &connection->delivery;
    struct relay_progress progress = progress_of(connection);
    /* A server that went on reading after its FIN had closed only its own half, which warns of nothing. */
    bool warned = delivery->tool_warned && progress.taken == delivery->taken_at_warning;
    bool is_routine = connection->kind == TO_JAIL || (warned && progress.remote_sent_fin);
    if (progress.waiting > GOODBYE_BYTES && !warned && tool_is_unaware(connection))
        add_loss(connection, progress.waiting, "it closed the connection first", true);
    else if (progress.waiting > REQUEST_BYTES && !is_routine)
        add_loss(connection, progress.waiting, "it reset the connection", false);
    else if (progress.before_reset > UPLOAD_BYTES && connection->kind != TO_JAIL && !connection->refused)
        failures_add_loss(&connection->account->failures, connection->host, connection->port, 0,
                          "the tool closed the connection without reading what it was sent, which drops what "
                          "its socket still holds",
                          false);
    connection_finish(connection);
}

static void give_up(struct connection *connection, uint64_t waiting, const char *cause)
{
    add_loss(connection, waiting, cause, !tool_has_read_response(connection));
    bool is_unanswered =
        !connection->relay && connection->server < 0 && !connection->is_over && !connection->approval.all;
    if (is_unanswered && connection->kind != TO_JAIL && !connection->route.needs_client)
        connection_note_failure(connection, route_explain_timeout((char[FAILURE_CAUSE_SIZE]){0}, connection));
    connection_finish(connection);
}

static void check_stall(struct connection *connection)
{
    uint64_t now = clock_now_us();
    struct connections *all = connection->all;
    struct delivery *delivery = &connection->delivery;
    struct relay_progress progress = progress_of(connection);
    if (progress.taken != delivery->taken || progress.is_slowed) {
        delivery->taken = progress.taken;
        delivery->taken_us = now;
    }
    uint64_t stalled_us = now - delivery->taken_us;
    bool has_only_goodbye =
        progress.is_all_sent && progress.remote_has_sent && progress.waiting <= GOODBYE_BYTES;
    bool lacks_only_answer = !progress.waiting && route_awaits_answer(connection);
    if (!connection->relay && !progress.waiting && now - connection->started_us >= ABANDONED_US) {
        give_up(connection, 0, "");
    } else if ((has_only_goodbye && stalled_us >= GOODBYE_US) ||
               (lacks_only_answer && stalled_us >= SHORT_STALL_US)) {
        connection_finish(connection);
    } else if (stalled_us >= SHORT_STALL_US && tool_has_read_response(connection)) {
        give_up(connection, progress.waiting, "it replied, and took no more");
    } else if ((all->draining || connection->account->has_returned) &&
               stalled_us >= (uint64_t)STALL_SECONDS * 1000 * MILLISECOND_US) {
        char cause[64];
        snprintf(cause, sizeof cause, "it took nothing for %d s", STALL_SECONDS);
        give_up(connection, progress.waiting, cause);
    } else if (!all->draining && stalled_us >= CROWDED_STALL_US &&
               all->count >= all->capacity - all->capacity / 8) {
        give_up(connection, progress.waiting,
                "it took nothing, and the call needed room for more connections");
    }
}

static void sweep(struct connection *connection, bool has_queue)
{
    uint64_t now = clock_now_us();
    /* Until the tool has a socket, it cannot have closed it. */
    if (connection->kind == TO_JAIL && !connection->relay)
        return;
    if (connection->account->asked_us && tool_has_closed(connection))
        account_note_owing(connection->account, connection->tool_started_us);
    /* The supervisor ends each question. */
    if (connection->approval.all)
        return;
    if (connection->client_state != CLIENT_PRESENT) {
        /* A client that has sent something and closed may still be in a listener's queue. */
        bool may_be_queued = connection->client_state == CLIENT_ACCEPTING && has_queue;
        if (now - connection->started_us >= ABANDONED_US && !may_be_queued && tool_has_closed(connection))
            give_up(connection, 0, "");
        return;
    }
    if (connection->is_over || !tool_has_closed(connection))
        return;
    delivery_note_tool_closed(connection);
    check_stall(connection);
}

void connections_sweep(struct connections *connections, bool has_queue)
{
    if (connections->inspector)
        connections->inspector->sweep(connections->inspector);
    for (struct connection *each = LIST_FIRST(&connections->open), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        sweep(each, has_queue);
    }
}

void connections_close(struct connections *connections)
{
    for (struct connection *each = LIST_FIRST(&connections->open), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        give_up(each, progress_of(each).waiting, "the call ended first");
    }
    if (connections->inspector)
        connections->inspector->close(connections->inspector);
    accounts_report(&connections->accounts, true);
}
