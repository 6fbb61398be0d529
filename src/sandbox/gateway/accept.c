/* Accepts the tool's connections. Where its SYN can be held back, the server is connected first. */
#include "sandbox/gateway/connection_state.h"

#include <stdio.h>

#include "lib/base/fd.h"

/* The name that TO stands for, or else its address, in TEXT. */
static const char *host_of(const struct connections *connections, struct endpoint to,
                           char text[ADDRESS_TEXT_SIZE])
{
    const char *name = names_find(connections->names, to.address);
    return name ? name : address_format(text, to.address);
}

static struct connection *create_outgoing(struct connections *connections, const struct tool_socket *socket)
{
    char text[ADDRESS_TEXT_SIZE];
    const char *host = host_of(connections, socket->remote, text);
    struct connection *connection = connection_create(
        connections, socket->call, host == text ? TO_ADDRESS : TO_NAME, host, socket->remote.port);
    connection->socket = *socket;
    return connection;
}

static struct connection *find_unaccepted(const struct connections *connections,
                                          const struct tool_socket *socket)
{
    /* The newest are first in the list. */
    size_t left = connections->unaccepted;
    for (struct connection *each = LIST_FIRST(&connections->open); left; each = LIST_NEXT(each, link)) {
        if (each->client_state == CLIENT_PRESENT)
            continue;
        if (tool_socket_equal(&each->socket, socket))
            return each;
        left--;
    }
    return NULL;
}

bool connections_await(const struct connections *connections, const struct tool_socket *socket)
{
    return find_unaccepted(connections, socket) != NULL;
}

static bool has_room_beside(const struct connections *connections, size_t uncounted)
{
    size_t count = connections->count - uncounted;
    return count < connections->capacity && count - connections->closed < connections->limit;
}

/* Unaccepted connections do not count: their clients may be behind others in a listener's backlog. */
bool connections_have_room(const struct connections *connections)
{
    return has_room_beside(connections, connections->unaccepted);
}

static bool dials_first(struct connections *connections, struct endpoint to)
{
    char text[ADDRESS_TEXT_SIZE];
    struct inspector *inspector = connections->inspector;
    if (!has_room_beside(connections, 0))
        return false;
    return !inspector || inspector->may_dial(inspector, connections, to, host_of(connections, to, text));
}

void connections_add_syn(struct connections *connections, const struct syn *syn)
{
    struct connection *connection = find_unaccepted(connections, &syn->socket);
    if (connection) {
        connection->syn = *syn;
        if (connection->client_state == CLIENT_ACCEPTING)
            syn_accept(syn);
        return;
    }
    /* A SYN that was retransmitted before the first was answered may be read when all is over. */
    enum tool_socket_state state = tool_socket_state(connections->diag, &syn->socket);
    if (state == TOOL_SOCKET_OPEN ||
        (state == TOOL_SOCKET_CLOSED && syn_history_has(connections->history, syn)))
        return;
    syn_history_add(connections->history, syn);
    if (!dials_first(connections, syn->socket.remote)) {
        syn_accept(syn);
        return;
    }
    connection = create_outgoing(connections, &syn->socket);
    connection->syn = *syn;
    connection_open_outgoing(connection);
}

void connection_accept_syn(struct connection *connection)
{
    if (connection->client_state != CLIENT_CONNECTING)
        return;
    connection->client_state = CLIENT_ACCEPTING;
    syn_accept(&connection->syn);
}

static void set_client(struct connection *connection, int fd)
{
    connection->client = fd;
    connection->client_state = CLIENT_PRESENT;
    connection->all->unaccepted--;
}

/* UPLINK is NULL if FD is the tool's own connection. */
static void add_client(struct connections *connections, int fd, const struct tool_socket *socket,
                       struct uplink *uplink)
{
    struct connection *connection = find_unaccepted(connections, socket);
    bool begun = connection != NULL;
    if (!begun)
        connection = create_outgoing(connections, socket);
    set_client(connection, fd);
    connection->inspected = uplink != NULL;
    connection->uplink = uplink;
    if (uplink) {
        uplink->connection = connection;
        connection->tool_started_us = uplink->started_us;
    }
    if (connection->is_over)
        connection_reject(connection);
    else if (begun)
        connection_start_relay(connection);
    else
        connection_open_outgoing(connection);
}

void connections_add_outgoing(struct connections *connections, int fd, const struct tool_socket *socket)
{
    char text[ADDRESS_TEXT_SIZE];
    struct inspector *inspector = connections->inspector;
    if (!inspector ||
        !inspector->take(inspector, connections, fd, socket, host_of(connections, socket->remote, text)))
        add_client(connections, fd, socket, NULL);
}

void connections_add_published(struct connections *connections, int fd, uint16_t port)
{
    uint32_t call = connections->accounts.of_session ? tool_socket_listener_call(connections->diag, port) : 0;
    struct connection *connection = connection_create(connections, call, TO_JAIL, "localhost", port);
    snprintf(connection->record.address, sizeof connection->record.address, "published");
    set_client(connection, fd);
    connection_open_published(connection);
}

void connections_note_unaccepted(struct connections *connections, const struct tool_socket *socket,
                                 uint64_t bytes)
{
    char text[ADDRESS_TEXT_SIZE];
    if (!bytes)
        return;
    struct network_account *account = accounts_use(&connections->accounts, socket->call);
    failures_add_loss(&account->failures, host_of(connections, socket->remote, text), socket->remote.port,
                      bytes, "the call ended first", true);
    account_release(account);
}

/* The SYN has the mark even if the tool's socket is gone. Where none is diverted, only the socket has it. */
void connections_find_call(const struct connections *connections, struct tool_socket *socket)
{
    if (connections->accounts.of_session && !syn_history_find_call(connections->history, socket))
        socket->call = tool_socket_call(connections->diag, socket);
}

int uplink_open(struct uplink *uplink, struct connections *connections, const struct tool_socket *socket)
{
    int owners, ours;
    if (fd_socket_pair(SOCK_STREAM | SOCK_NONBLOCK, &owners, &ours) < 0)
        return -1;
    uplink->was_reset = false;
    add_client(connections, ours, socket, uplink);
    return owners;
}

void uplink_close(struct uplink *uplink, bool reset)
{
    struct connection *connection = uplink->connection;
    if (!connection)
        return;
    uplink->connection = NULL;
    connection->uplink = NULL;
    connection->client_reset = reset;
    if (reset && connection->relay)
        relay_expect_reset(connection->relay);
    delivery_note_tool_closed(connection);
}

void uplink_set_answered(const struct uplink *uplink, bool answered)
{
    if (uplink->connection)
        uplink->connection->delivery.answered = answered;
}
