/* The gateway's event loop, from its orders until the jail is dead and what it sent has been delivered. */
#include "gateway/server.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>

#include "gateway/connection.h"
#include "gateway/events.h"
#include "gateway/nameserver.h"

enum {
    CONNECTION_LIMIT = 1024,
    FDS_PER_CONNECTION = 6, /* two sockets and two pipes */
    FDS_SET_ASIDE = 64,     /* the name server's streams, and the gateway's own */
    TICK_MS = 1000
};

struct acceptor {
    struct event readable;
    struct server *server;
    const struct listener *listener;
};

struct server {
    const struct orders *orders;
    struct event_base *base;
    struct names names;
    struct nameserver nameserver;
    struct connections connections;
    struct event datagram, reply, order, tick, grace;
    size_t connection_limit;
    bool accepting, starved, expired, failed;
    struct error failure;
    struct acceptor acceptors[];
};

static bool has_room(const struct server *server)
{
    return !server->starved && !server->connections.proxy.looking &&
           server->connections.count < server->connection_limit;
}

/* A listener on every address catches more than the policy allows, so only the socket's own name counts. */
static void take_from_jail(struct server *server, int fd)
{
    union socket_address local = {.any.sa_family = AF_UNSPEC};
    socklen_t length = sizeof local;
    if (getsockname(fd, &local.any, &length) < 0) {
        relay_reset(fd);
        return;
    }
    struct endpoint to = endpoint_from_socket(&local.any);
    if (to.port == NETWORK_DNS_PORT && address_equal(to.address, NETWORK_RESOLVER_ADDRESS))
        nameserver_add_stream(&server->nameserver, fd);
    else
        connections_add_outgoing(&server->connections, fd, to);
}

static void on_client(int listener, short events, void *owner)
{
    (void)events;
    const struct acceptor *acceptor = owner;
    struct server *server = acceptor->server;
    if (!has_room(server))
        return;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        server->starved = errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
    else if (acceptor->listener->published)
        connections_add_published(&server->connections, fd, acceptor->listener->published,
                                  server->orders->service);
    else
        take_from_jail(server, fd);
}

/* While there is no room, clients wait in the listeners' backlogs. */
static void set_accepting(struct server *server, bool accepting)
{
    server->accepting = accepting;
    for (size_t i = 0; i < server->orders->listeners.count; i++) {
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
    struct server *server = owner;
    server->failed = lookups_receive(server->connections.lookups, &server->failure) < 0;
    if (server->failed)
        event_base_loopbreak(server->base);
}

static void hang_up(struct server *server)
{
    event_del(&server->order);
    holds_close(&server->connections.holds);
    connections_drain(&server->connections);
    set_accepting(server, server->accepting);
    events_add_for(&server->grace, GATEWAY_GRACE_SECONDS * 1000L);
}

static void on_order(int fd, short events, void *owner)
{
    (void)events;
    struct server *server = owner;
    struct order order;
    if (recv(fd, &order, sizeof order, 0) == sizeof order)
        holds_answer(&server->connections.holds, order.number, order.kind == ORDER_YES);
    else
        hang_up(server);
}

static void on_tick(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct server *server = owner;
    server->starved = false;
    reporter_traffic(server->connections.reporter);
}

static void on_grace_over(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    ((struct server *)owner)->expired = true;
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static bool has_work(const struct server *server)
{
    if (!server->connections.draining || server->connections.count || server->nameserver.stream_count)
        return true;
    for (size_t i = 0; i < server->orders->listeners.count; i++)
        if (!server->acceptors[i].listener->published && is_readable(server->acceptors[i].listener->fd))
            return true;
    return is_readable(server->orders->dns);
}

static int find_connection_limit(struct server *server, struct error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return error_set(err, errno, "read the limit on open files");
    size_t taken = server->orders->listeners.count + FDS_SET_ASIDE;
    size_t room =
        files.rlim_cur > taken + FDS_PER_CONNECTION ? (files.rlim_cur - taken) / FDS_PER_CONNECTION : 1;
    server->connection_limit = room < CONNECTION_LIMIT ? room : CONNECTION_LIMIT;
    return 0;
}

static void add_events(struct server *server, int control, int resolver)
{
    const struct orders *orders = server->orders;
    const short reading = EV_READ | EV_PERSIST;
    for (size_t i = 0; i < orders->listeners.count; i++) {
        struct acceptor *acceptor = &server->acceptors[i];
        *acceptor = (struct acceptor){.server = server, .listener = &orders->listeners.items[i]};
        event_assign(&acceptor->readable, server->base, acceptor->listener->fd, reading, on_client, acceptor);
    }
    event_assign(&server->datagram, server->base, orders->dns, reading, nameserver_on_datagram,
                 &server->nameserver);
    event_assign(&server->reply, server->base, resolver, reading, on_reply, server);
    event_assign(&server->order, server->base, control, reading, on_order, server);
    event_assign(&server->tick, server->base, -1, EV_PERSIST, on_tick, server);
    evtimer_assign(&server->grace, server->base, on_grace_over, server);
    event_add(&server->datagram, NULL);
    if (resolver >= 0)
        event_add(&server->reply, NULL);
    event_add(&server->order, NULL);
    events_add_for(&server->tick, TICK_MS);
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

int server_create(struct server **out, const struct orders *orders, struct lookups *lookups,
                  struct reporter *reporter, struct error *err)
{
    struct event_base *base = create_base(&orders->policy);
    if (!base)
        return error_set(err, errno, "create the event loop");
    struct server *server = memory_alloc(sizeof *server + orders->listeners.count * sizeof(struct acceptor));
    *out = server;
    server->orders = orders;
    server->base = base;
    names_init(&server->names, &orders->plan, orders->names);
    server->nameserver = (struct nameserver){
        .base = base, .dns = {.policy = &orders->reachable, .names = &server->names, .reporter = reporter}};
    server->connections =
        (struct connections){.policy = &orders->policy,
                             .names = &server->names,
                             .lookups = lookups,
                             .inspector = orders->inspector,
                             .reporter = reporter,
                             .relays = {.base = base, .total = &reporter->total, .spare_pipe = {-1, -1}}};
    server->connections.relays.meter =
        (struct meter){.policy = &orders->policy, .base = base, .reporter = reporter};
    holds_init(&server->connections.holds, base, reporter);
    proxy_init(&server->connections.proxy, &orders->policy.proxy, lookups, reporter);
    add_events(server, reporter->fd, lookups->line);
    return find_connection_limit(server, err);
}

int server_run(struct server *server, struct error *err)
{
    while (!server->failed && !server->expired && has_work(server)) {
        if (server->accepting != has_room(server))
            set_accepting(server, has_room(server));
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0) {
            error_format(&server->failure, errno, "wait for events");
            server->failed = true;
        }
    }
    connections_close(&server->connections);
    *err = server->failure;
    return server->failed ? -1 : 0;
}
