/* The gateway's event loop, which runs until the jail is dead and what it sent has been delivered. */
#include "sandbox/gateway/server.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/gateway/connection.h"
#include "sandbox/gateway/dns.h"
#include "sandbox/gateway/events.h"

enum {
    CONNECTION_LIMIT = 1024,
    CONNECTION_CAPACITY = 4096, /* with those that the tool has closed */
    FDS_PER_CONNECTION = 6,     /* two sockets and two pipes */
    FDS_SET_ASIDE = 64,         /* the name server's streams, and the gateway's own */
    TICK_MS = 1000,
    SWEEP_MS = 50 /* while clients or the call itself wait for connections to end; else each tick */
};

struct acceptor {
    struct event readable;
    struct gateway_server *server;
    struct gateway_listener listener;
};

struct gateway_server {
    struct server_config *config;
    struct reporter *reporter;
    struct event_base *base;
    struct names names;
    struct dns dns;
    struct connections connections;
    struct event sweep, tick;
    bool accepting, out_of_fds, stopped, failed;
    struct error failure;
    LIST(struct acceptor *) acceptors;
    size_t raw_count; /* of the raw sockets that are watched */
};

static bool has_room(const struct gateway_server *server)
{
    return !server->out_of_fds && connections_have_room(&server->connections);
}

static bool is_name_server(struct endpoint to)
{
    return to.port == NETWORK_DNS_PORT && address_equal(to.address, NETWORK_RESOLVER_ADDRESS);
}

static void take_messages(struct gateway_server *server);

/* A rule that the supervisor has sent holds for every packet after it, whichever event comes first. */
static void catch_up(struct gateway_server *server)
{
    if (server->connections.accounts.of_session)
        take_messages(server);
}

static void on_query(int fd, short events, void *owner)
{
    (void)events;
    struct gateway_server *server = owner;
    catch_up(server);
    dns_serve_datagram(&server->dns, fd);
}

/* The raw sockets also get the SYNs for the tool's own servers. */
static void on_syn(int raw, short events, void *owner)
{
    (void)events;
    struct gateway_server *server = owner;
    struct syn syn;
    catch_up(server);
    if (!syn_receive(&syn, raw) || !network_plan_listens(&server->config->plan, syn.socket.remote))
        return;
    if (is_name_server(syn.socket.remote) || server->out_of_fds) {
        syn_history_add(server->connections.history, &syn);
        syn_accept(&syn);
    } else {
        connections_add_syn(&server->connections, &syn);
    }
}

/* A listener on every address catches more than the policy allows, so only the socket's own name counts. */
static void take_from_jail(struct gateway_server *server, int fd, struct endpoint from)
{
    struct tool_socket socket = {.local = from};
    if (!tool_socket_find_remote(&socket, fd)) {
        tcp_reset(fd);
        return;
    }
    connections_find_call(&server->connections, &socket);
    if (is_name_server(socket.remote))
        dns_add_stream(&server->dns, socket.call, fd);
    else
        connections_add_outgoing(&server->connections, fd, &socket);
}

static void on_client(int listener, short events, void *owner)
{
    (void)events;
    const struct acceptor *acceptor = owner;
    struct gateway_server *server = acceptor->server;
    if (!has_room(server))
        return;
    union socket_address peer = {.any.sa_family = AF_UNSPEC};
    int fd = accept4(listener, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        server->out_of_fds = errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
    else if (acceptor->listener.published)
        connections_add_published(&server->connections, fd, acceptor->listener.published);
    else
        take_from_jail(server, fd, endpoint_from_socket(&peer.any));
}

/* While there is no room, clients wait in the listeners' backlogs. */
static void set_accepting(struct gateway_server *server, bool accepting)
{
    server->accepting = accepting;
    for (size_t i = 0; i < server->acceptors.count; i++) {
        struct acceptor *acceptor = server->acceptors.items[i];
        if (accepting && !(acceptor->listener.published && server->connections.draining))
            event_add(&acceptor->readable, NULL);
        else
            event_del(&acceptor->readable);
    }
}

static void on_reply(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct gateway_server *server = owner;
    server->failed = lookups_receive(server->connections.lookups, &server->failure) < 0;
    if (server->failed)
        event_base_loopbreak(server->base);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

/* Whether a connection of the tool's waits to be accepted. */
static bool has_queue(const struct gateway_server *server)
{
    for (size_t i = 0; i < server->acceptors.count; i++)
        if (!server->acceptors.items[i]->listener.published &&
            is_readable(server->acceptors.items[i]->listener.fd))
            return true;
    return false;
}

/* Whether the jail has sent anything that is still unread. */
static bool has_input(const struct gateway_server *server)
{
    for (size_t i = 0; i < server->config->raw_sockets.count; i++)
        if (is_readable(server->config->raw_sockets.items[i]))
            return true;
    return has_queue(server) || is_readable(server->config->dns);
}

static void sweep(struct gateway_server *server)
{
    struct connections *connections = &server->connections;
    struct network_accounts *accounts = &connections->accounts;
    accounts_begin_sweep(accounts, accounts_settling_since(accounts) && has_input(server));
    connections_sweep(connections, connections->unaccepted && has_queue(server));
    accounts_end_sweep(accounts);
}

static void on_sweep(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    sweep(owner);
}

/* Sweeps begin before there is no room, so that a tool which closes as fast as it connects never waits. */
static bool is_crowded(const struct gateway_server *server)
{
    return server->connections.count > server->connections.limit / 2;
}

static void drain(struct gateway_server *server)
{
    server->connections.draining = true;
    approval_queue_close(&server->connections.approvals);
    set_accepting(server, server->accepting);
    sweep(server);
}

/* Serves what the configuration has, or has gained. */
static void follow_config(struct gateway_server *server)
{
    struct server_config *config = server->config;
    const short reading = EV_READ | EV_PERSIST;
    for (size_t i = server->acceptors.count; i < config->listeners.count; i++) {
        struct acceptor *acceptor = arena_alloc(&config->arena, sizeof *acceptor);
        *acceptor = (struct acceptor){.server = server, .listener = config->listeners.items[i]};
        event_assign(&acceptor->readable, server->base, acceptor->listener.fd, reading, on_client, acceptor);
        LIST_ADD(&config->arena, &server->acceptors, acceptor);
    }
    set_accepting(server, server->accepting);
    for (; server->raw_count < config->raw_sockets.count; server->raw_count++)
        event_add(
            event_new(server->base, config->raw_sockets.items[server->raw_count], reading, on_syn, server),
            NULL);
    if (server->connections.diag < 0 && tool_socket_has_diag(config->diag))
        server->connections.diag = config->diag;
    names_follow_plan(&server->names, &config->plan);
}

static void obey(struct gateway_server *server, struct gateway_command command)
{
    if (command.kind == GATEWAY_DRAIN) {
        drain(server);
    } else if (command.kind == GATEWAY_SETTLE) {
        accounts_settle(&server->connections.accounts, (uint32_t)command.number);
        events_add_for(&server->sweep, 0);
    } else {
        approval_queue_answer(&server->connections.approvals, command.number, command.kind == GATEWAY_ALLOW);
    }
}

static void take_messages(struct gateway_server *server)
{
    while (!server->stopped && !server->failed && is_readable(server->reporter->fd)) {
        union {
            struct gateway_command command;
            struct config_message item;
        } message;
        int fd;
        ssize_t length = fd_receive(server->reporter->fd, &message, sizeof message, &fd, 1);
        if (length <= 0)
            server->stopped = true;
        else if (length == sizeof message.command)
            obey(server, message.command);
        else if (server_config_extend(server->config, &message.item, (size_t)length, fd, &server->failure) <
                 0)
            server->failed = true;
        else
            follow_config(server);
    }
}

static void on_message(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    take_messages(owner);
}

static void on_tick(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct gateway_server *server = owner;
    server->out_of_fds = false;
    sweep(server);
    accounts_report(&server->connections.accounts, false);
    reporter_traffic(server->reporter, server->connections.draining);
}

/* An idle gateway has none. */
static void set_timers(struct gateway_server *server)
{
    const struct connections *connections = &server->connections;
    bool is_busy = connections->draining || server->out_of_fds || !LIST_EMPTY(&connections->accounts.all);
    if (is_busy && !evtimer_pending(&server->tick, NULL))
        events_add_for(&server->tick, TICK_MS);
    if (evtimer_pending(&server->sweep, NULL))
        return;
    /* A call's result waits, and most connections are over within a millisecond. */
    uint64_t since_us = accounts_settling_since(&connections->accounts);
    if (since_us)
        events_add_for(&server->sweep, (long)MIN((clock_now_us() - since_us) / 2000 + 1, SWEEP_MS));
    else if (connections->draining || is_crowded(server))
        events_add_for(&server->sweep, SWEEP_MS);
}

static bool has_work(const struct gateway_server *server)
{
    return !server->connections.draining || server->connections.count || server->dns.stream_count ||
           has_input(server);
}

/* Clients that were never accepted, when the supervisor will wait no longer. */
static void abandon_queue(struct gateway_server *server)
{
    for (size_t i = 0; i < server->acceptors.count; i++) {
        const struct gateway_listener *listener = &server->acceptors.items[i]->listener;
        union socket_address peer = {.any.sa_family = AF_UNSPEC};
        for (int fd; !listener->published &&
                     (fd = accept4(listener->fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_CLOEXEC)) >= 0;) {
            struct tool_socket socket = {.local = endpoint_from_socket(&peer.any)};
            if (tool_socket_find_remote(&socket, fd) && !is_name_server(socket.remote)) {
                connections_find_call(&server->connections, &socket);
                connections_note_unaccepted(&server->connections, &socket, tcp_unread(fd));
            }
            tcp_reset(fd);
        }
    }
}

/* How many connections the limit on open files leaves room for. */
static size_t connection_room(const struct server_config *config)
{
    size_t files = (size_t)getdtablesize(), taken = config->listeners.count + FDS_SET_ASIDE;
    return files > taken + FDS_PER_CONNECTION ? (files - taken) / FDS_PER_CONNECTION : 1;
}

static void add_events(struct gateway_server *server, int resolver)
{
    struct event_base *base = server->base;
    const short reading = EV_READ | EV_PERSIST;
    follow_config(server);
    event_add(event_new(base, server->config->dns, reading, on_query, server), NULL);
    if (resolver >= 0)
        event_add(event_new(base, resolver, reading, on_reply, server), NULL);
    event_add(event_new(base, server->reporter->fd, reading, on_message, server), NULL);
    evtimer_assign(&server->tick, base, on_tick, server);
    evtimer_assign(&server->sweep, base, on_sweep, server);
}

/* The usual timers are late by up to a tick of the kernel's, which would show in `latency`. */
static struct event_base *create_base(const struct network_policy *policy)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, policy->latency_ms ? EVENT_BASE_FLAG_PRECISE_TIMER : 0);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

int server_create(struct gateway_server **out, struct server_config *config, struct lookups *lookups,
                  struct proxies *proxies, struct reporter *reporter, struct error *err)
{
    struct event_base *base = create_base(&config->policy);
    if (!base)
        return error_set(err, errno, "create the event loop");
    struct gateway_server *server = memory_alloc(sizeof *server);
    *out = server;
    server->config = config;
    server->reporter = reporter;
    server->base = base;
    names_init(&server->names, &config->plan, config->names);
    server->dns = (struct dns){
        .policy = &config->reachable, .names = &server->names, .control = reporter->fd, .base = base};
    server->connections =
        (struct connections){.policy = &config->policy,
                             .names = &server->names,
                             .lookups = lookups,
                             .proxies = proxies,
                             .inspector = config->inspector,
                             .accounts = {.control = reporter->fd, .of_session = config->connector >= 0},
                             .helpers = {config->init_socket, config->connector},
                             .history = memory_alloc(sizeof(struct syn_history)),
                             .diag = -1,
                             .limit = MIN(connection_room(config), CONNECTION_LIMIT),
                             .capacity = MIN(connection_room(config), CONNECTION_CAPACITY),
                             .relays = {.base = base, .spare_pipe = {-1, -1}}};
    server->connections.relays.meter = (struct meter){.policy = &config->policy, .base = base};
    approval_queue_init(&server->connections.approvals, base);
    add_events(server, lookups->socket);
    return 0;
}

int server_run(struct gateway_server *server, struct error *err)
{
    while (!server->failed && !server->stopped && has_work(server)) {
        if (server->accepting != has_room(server))
            set_accepting(server, has_room(server));
        set_timers(server);
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0) {
            error_format(&server->failure, errno, "wait for events");
            server->failed = true;
        }
    }
    abandon_queue(server);
    connections_close(&server->connections);
    *err = server->failure;
    return server->failed ? -1 : 0;
}
