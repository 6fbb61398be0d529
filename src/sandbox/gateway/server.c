/* The gateway's event loop, which runs until the jail is dead and what it sent has been delivered. */
#include "sandbox/gateway/server.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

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
    const struct gateway_listener *listener;
};

struct gateway_server {
    const struct server_config *config;
    struct event_base *base;
    struct names names;
    struct dns dns;
    struct connections connections;
    struct event sweep;
    bool accepting, out_of_fds, stopped, failed;
    struct error failure;
    struct acceptor acceptors[];
};

static bool has_room(const struct gateway_server *server)
{
    return !server->out_of_fds && connections_have_room(&server->connections);
}

static bool is_name_server(struct endpoint to)
{
    return to.port == NETWORK_DNS_PORT && address_equal(to.address, NETWORK_RESOLVER_ADDRESS);
}

/* The raw sockets also get the SYNs for the tool's own servers. */
static void on_syn(int raw, short events, void *owner)
{
    (void)events;
    struct gateway_server *server = owner;
    struct syn syn;
    if (!syn_receive(&syn, raw) || !network_plan_listens(&server->config->plan, syn.socket.remote))
        return;
    if (is_name_server(syn.socket.remote) || server->out_of_fds)
        syn_accept(&syn);
    else
        connections_add_syn(&server->connections, &syn);
}

/* A listener on every address catches more than the policy allows, so only the socket's own name counts. */
static void take_from_jail(struct gateway_server *server, int fd, struct endpoint from)
{
    struct tool_socket socket = {.local = from};
    if (!tool_socket_find_remote(&socket, fd))
        tcp_reset(fd);
    else if (is_name_server(socket.remote))
        dns_add_stream(&server->dns, fd);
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
    else if (acceptor->listener->published)
        connections_add_published(&server->connections, fd, acceptor->listener->published,
                                  server->config->init_socket);
    else
        take_from_jail(server, fd, endpoint_from_socket(&peer.any));
}

/* While there is no room, clients wait in the listeners' backlogs. */
static void set_accepting(struct gateway_server *server, bool accepting)
{
    server->accepting = accepting;
    for (size_t i = 0; i < server->config->listeners.count; i++) {
        struct acceptor *acceptor = &server->acceptors[i];
        if (accepting && !(acceptor->listener->published && server->connections.draining))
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
    for (size_t i = 0; i < server->config->listeners.count; i++)
        if (!server->acceptors[i].listener->published && is_readable(server->acceptors[i].listener->fd))
            return true;
    return false;
}

static void sweep(struct gateway_server *server)
{
    struct connections *connections = &server->connections;
    connections_sweep(connections, connections->unaccepted && has_queue(server));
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

static void on_command(int fd, short events, void *owner)
{
    (void)events;
    struct gateway_server *server = owner;
    struct gateway_command command;
    if (recv(fd, &command, sizeof command, 0) != sizeof command)
        server->stopped = true;
    else if (command.kind == GATEWAY_DRAIN)
        drain(server);
    else
        approval_queue_answer(&server->connections.approvals, command.slot, command.kind == GATEWAY_ALLOW);
}

static void on_tick(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct gateway_server *server = owner;
    server->out_of_fds = false;
    sweep(server);
    reporter_traffic(server->connections.reporter, server->connections.draining);
}

static bool has_work(const struct gateway_server *server)
{
    if (!server->connections.draining || server->connections.count || server->dns.stream_count)
        return true;
    for (size_t i = 0; i < server->config->raw_sockets.count; i++)
        if (is_readable(server->config->raw_sockets.items[i]))
            return true;
    return has_queue(server) || is_readable(server->config->dns);
}

/* Clients that were never accepted, when the supervisor will wait no longer. */
static void abandon_queue(struct gateway_server *server)
{
    for (size_t i = 0; i < server->config->listeners.count; i++) {
        const struct gateway_listener *listener = server->acceptors[i].listener;
        struct tool_socket socket;
        for (int fd; !listener->published && (fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
            if (tool_socket_find_remote(&socket, fd) && !is_name_server(socket.remote))
                connections_note_unaccepted(&server->connections, socket.remote, tcp_unread(fd));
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

static void add_events(struct gateway_server *server, int control, int resolver)
{
    const struct server_config *config = server->config;
    struct event_base *base = server->base;
    const short reading = EV_READ | EV_PERSIST;
    for (size_t i = 0; i < config->listeners.count; i++) {
        struct acceptor *acceptor = &server->acceptors[i];
        *acceptor = (struct acceptor){.server = server, .listener = &config->listeners.items[i]};
        event_assign(&acceptor->readable, base, acceptor->listener->fd, reading, on_client, acceptor);
    }
    for (size_t i = 0; i < config->raw_sockets.count; i++)
        event_add(event_new(base, config->raw_sockets.items[i], reading, on_syn, server), NULL);
    event_add(event_new(base, config->dns, reading, dns_on_datagram, &server->dns), NULL);
    if (resolver >= 0)
        event_add(event_new(base, resolver, reading, on_reply, server), NULL);
    event_add(event_new(base, control, reading, on_command, server), NULL);
    events_add_for(event_new(base, -1, EV_PERSIST, on_tick, server), TICK_MS);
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

int server_create(struct gateway_server **out, const struct server_config *config, struct lookups *lookups,
                  struct proxies *proxies, struct reporter *reporter, struct error *err)
{
    struct event_base *base = create_base(&config->policy);
    if (!base)
        return error_set(err, errno, "create the event loop");
    struct gateway_server *server =
        memory_alloc(sizeof *server + config->listeners.count * sizeof(struct acceptor));
    *out = server;
    server->config = config;
    server->base = base;
    names_init(&server->names, &config->plan, config->names);
    server->dns = (struct dns){
        .policy = &config->reachable, .names = &server->names, .reporter = reporter, .base = base};
    server->connections =
        (struct connections){.policy = &config->policy,
                             .names = &server->names,
                             .lookups = lookups,
                             .proxies = proxies,
                             .inspector = config->inspector,
                             .reporter = reporter,
                             .diag = tool_socket_has_diag(config->diag) ? config->diag : -1,
                             .limit = MIN(connection_room(config), CONNECTION_LIMIT),
                             .capacity = MIN(connection_room(config), CONNECTION_CAPACITY),
                             .relays = {.base = base, .total = &reporter->total, .spare_pipe = {-1, -1}}};
    server->connections.relays.meter =
        (struct meter){.policy = &config->policy, .base = base, .reporter = reporter};
    approval_queue_init(&server->connections.approvals, base, reporter);
    add_events(server, reporter->fd, lookups->socket);
    return 0;
}

int server_run(struct gateway_server *server, struct error *err)
{
    while (!server->failed && !server->stopped && has_work(server)) {
        if (server->accepting != has_room(server))
            set_accepting(server, has_room(server));
        if ((server->connections.draining || is_crowded(server)) && !evtimer_pending(&server->sweep, NULL))
            events_add_for(&server->sweep, SWEEP_MS);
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
