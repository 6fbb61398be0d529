/* Connects to the first of a host's addresses that answers, trying them in turn as RFC 8305 does. */
#include "sandbox/gateway/dial.h"

#include <errno.h>
#include <linux/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "sandbox/gateway/events.h"
#include "sandbox/gateway/tunnel.h"

enum {
    HEAD_START_MS = 250 /* how long an address has to itself before the next is tried beside it */
};

struct dial_attempt {
    struct event ready;
    struct dial *dial;
    int fd; /* -1 once it has failed */
};

struct dial {
    struct dial_request request;
    struct event next;
    uint16_t port; /* the host's, or the proxy's */
    struct tunnel *tunnel;
    size_t started, pending;
    int code; /* of the most informative failure */
    struct address failed;
    struct dial_attempt attempts[];
};

/* A socket stays in the network namespace that it was made in, so init makes those for the jail. */
static int socket_from_init(int init_socket, uint8_t family)
{
    int fd = -1;
    if (send(init_socket, &family, sizeof family, MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){.fd = init_socket, .events = POLLIN}, 1, -1) > 0)
        fd_receive(init_socket, &family, sizeof family, &fd, 1);
    return fd;
}

static int socket_from_connector(int connector, struct connect_order order)
{
    int fd = -1, code = EPIPE;
    if (send(connector, &order, sizeof order, MSG_NOSIGNAL) > 0)
        fd_receive(connector, &code, sizeof code, &fd, 1);
    errno = code;
    return fd;
}

static int begin_connect(const struct dial *dial, struct address address)
{
    const struct dial_helpers *helpers = &dial->request.helpers;
    struct connect_order order = {{address, dial->port}, dial->request.in_jail};
    if (order.in_jail && helpers->connector >= 0)
        return socket_from_connector(helpers->connector, order);
    union socket_address to;
    socklen_t length = endpoint_to_socket(&to, order.to);
    AUTO_FD int fd = -1;
    if (order.in_jail)
        fd = socket_from_init(helpers->init_socket, (uint8_t)to.any.sa_family);
    else
        fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (connect(fd, &to.any, length) == 0 || errno == EINPROGRESS)
        return fd_take(&fd);
    /* That is Landlock, for a port that was allowed after the gateway's start. */
    if (errno == EACCES && helpers->connector >= 0)
        return socket_from_connector(helpers->connector, order);
    return -1;
}

static void finish(struct dial *dial, const struct dial_result *result)
{
    struct dial_request request = dial->request;
    dial_free(dial);
    request.done(request.owner, result);
}

static void abandon(struct dial_attempt *attempt)
{
    if (attempt->fd >= 0)
        event_del(&attempt->ready);
    fd_close(&attempt->fd);
}

static void succeed(struct dial_attempt *attempt)
{
    struct dial *dial = attempt->dial;
    finish(dial, &(struct dial_result){.fd = fd_take(&attempt->fd),
                                       .address = dial->request.addresses[attempt - dial->attempts]});
}

/* WHY continues a sentence that starts with "the proxy". */
static void fail_at_proxy(struct dial *dial, const char *why)
{
    struct dial_result result = {.fd = -1, .code = ECONNREFUSED};
    proxy_describe(result.cause, dial->request.proxy, why);
    proxy_report(dial->request.proxy, dial->request.reporter, dial->request.host, dial->request.port, why);
    finish(dial, &result);
}

static void give_up(struct dial *dial)
{
    if (dial->request.proxy) {
        fail_at_proxy(dial, dial->request.count ? "cannot be reached" : "has a name that does not resolve");
        return;
    }
    /* An unknown name fails as one that the policy refuses, or the tool could list a private network's. */
    struct dial_result result = {
        .fd = -1, .code = ECONNREFUSED, .cause = "the name does not resolve outside the jail"};
    char address[ADDRESS_TEXT_SIZE];
    if (dial->request.in_jail) {
        snprintf(result.cause, sizeof result.cause, "the tool did not listen there, on 127.0.0.1 or ::1");
    } else if (dial->request.count) {
        /* No packet can cause ETIMEDOUT. By now the tool's own connect(2) has usually timed out anyway. */
        result.code = dial->code == ETIMEDOUT ? EHOSTUNREACH : dial->code;
        snprintf(result.cause, sizeof result.cause, "%s at %s", strerror(dial->code),
                 address_format(address, dial->failed));
    }
    finish(dial, &result);
}

/* ECONNREFUSED from one address is more informative than a missing route to another. */
static void note_failure(const struct dial_attempt *attempt, int code)
{
    struct dial *dial = attempt->dial;
    if (dial->code == ECONNREFUSED)
        return;
    dial->code = code;
    dial->failed = dial->request.addresses[attempt - dial->attempts];
}

static void follow_tunnel(struct dial_attempt *attempt, enum tunnel_state state)
{
    if (state == TUNNEL_WAITING)
        event_add(&attempt->ready, NULL);
    else if (state == TUNNEL_OPEN)
        succeed(attempt);
    else
        fail_at_proxy(attempt->dial, attempt->dial->tunnel->failure);
}

static void on_proxy_answer(int fd, short events, void *owner)
{
    (void)events;
    struct dial_attempt *attempt = owner;
    follow_tunnel(attempt, tunnel_read(attempt->dial->tunnel, fd));
}

static void start_tunnel(struct dial_attempt *attempt)
{
    struct dial *dial = attempt->dial;
    event_del(&dial->next);
    for (struct dial_attempt *other = dial->attempts; other < dial->attempts + dial->started; other++)
        if (other != attempt)
            abandon(other);
    dial->tunnel = memory_alloc(sizeof *dial->tunnel);
    event_assign(&attempt->ready, event_get_base(&dial->next), attempt->fd, EV_READ, on_proxy_answer,
                 attempt);
    follow_tunnel(attempt, tunnel_request(dial->tunnel, attempt->fd, &dial->request.proxy->server,
                                          dial->request.host, dial->request.port));
}

/*
 * A server that accepts and resets at once has been reached: the acknowledged SYN counts as a byte. Its error
 * stays unread, since reading SO_ERROR clears it.
 */
static int connect_error(int fd)
{
    struct tcp_info info = {0};
    int code = 0;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 && info.tcpi_bytes_acked)
        return 0;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code}) < 0 ? errno : code;
}

static void on_attempt(int fd, short events, void *owner)
{
    (void)events;
    struct dial_attempt *attempt = owner;
    struct dial *dial = attempt->dial;
    int code = connect_error(fd);
    if (code) {
        note_failure(attempt, code);
        fd_close(&attempt->fd);
        dial->pending--;
        events_add_for(&dial->next, 0);
    } else if (dial->request.is_tunnel) {
        start_tunnel(attempt);
    } else {
        succeed(attempt);
    }
}

static void on_next(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct dial *dial = owner;
    while (dial->started < dial->request.count) {
        struct dial_attempt *attempt = &dial->attempts[dial->started];
        attempt->dial = dial;
        attempt->fd = begin_connect(dial, dial->request.addresses[dial->started++]);
        if (attempt->fd < 0) {
            note_failure(attempt, errno);
            continue;
        }
        dial->pending++;
        event_assign(&attempt->ready, event_get_base(&dial->next), attempt->fd, EV_WRITE, on_attempt,
                     attempt);
        event_add(&attempt->ready, NULL);
        events_add_for(&dial->next, HEAD_START_MS);
        return;
    }
    if (dial->pending == 0)
        give_up(dial);
}

struct dial *dial_start(struct event_base *base, const struct dial_request *request)
{
    const struct proxy *proxy = request->proxy;
    size_t count = proxy ? proxy->found.count : request->count;
    struct dial *dial = memory_alloc(sizeof *dial + count * sizeof(struct dial_attempt));
    dial->request = *request;
    dial->request.count = count;
    dial->port = proxy ? proxy->server.at.port : request->port;
    for (size_t i = 0; proxy && i < count; i++)
        dial->request.addresses[i] = proxy->found.items[i].address;
    evtimer_assign(&dial->next, base, on_next, dial);
    event_active(&dial->next, EV_TIMEOUT, 0);
    return dial;
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    for (struct dial_attempt *attempt = dial->attempts; attempt < dial->attempts + dial->started; attempt++)
        abandon(attempt);
    event_del(&dial->next);
    free(dial->tunnel);
    free(dial);
}
