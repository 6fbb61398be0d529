/* Connects to the first of a host's addresses that answers, trying them in turn as RFC 8305 does. */
#include "gateway/dial.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/memory.h"
#include "gateway/events.h"

enum {
    HEAD_START_MS = 250 /* how long an address has to itself before the next is tried beside it */
};

struct attempt {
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
    struct attempt attempts[];
};

/* A socket belongs for good to the namespace that it was made in, so init makes those that lead into the
 * jail. */
static int ask_init(int service, uint8_t family)
{
    int fd = -1;
    if (send(service, &family, sizeof family, MSG_NOSIGNAL) > 0 &&
        poll(&(struct pollfd){.fd = service, .events = POLLIN}, 1, -1) > 0)
        fd_receive(service, &family, sizeof family, &fd, 1);
    return fd;
}

static int begin_connect(const struct dial *dial, struct address address)
{
    const struct dial_request *request = &dial->request;
    union socket_address to;
    socklen_t length = endpoint_to_socket(&to, (struct endpoint){address, dial->port});
    AUTO_FD int fd = request->service >= 0
                         ? ask_init(request->service, (uint8_t)to.any.sa_family)
                         : socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &to.any, length) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

static void conclude(struct dial *dial, int fd, struct address address)
{
    struct dial_request request = dial->request;
    dial_free(dial);
    request.done(request.owner, fd, address);
}

static void abandon(struct attempt *attempt)
{
    if (attempt->fd >= 0)
        event_del(&attempt->ready);
    fd_close(&attempt->fd);
}

static void succeed(struct attempt *attempt)
{
    struct dial *dial = attempt->dial;
    conclude(dial, fd_take(&attempt->fd), dial->request.addresses[attempt - dial->attempts]);
}

/* WHY is for the log, if there is a proxy. */
static void give_up(struct dial *dial, const char *why)
{
    if (dial->request.proxy)
        proxy_report(dial->request.proxy, dial->request.host, dial->request.port, why);
    conclude(dial, -1, (struct address){{0}});
}

static void follow_tunnel(struct attempt *attempt, enum tunnel_state state)
{
    if (state == TUNNEL_WAITING)
        event_add(&attempt->ready, NULL);
    else if (state == TUNNEL_OPEN)
        succeed(attempt);
    else
        give_up(attempt->dial, attempt->dial->tunnel->failure);
}

static void on_proxy_answer(int fd, short events, void *owner)
{
    (void)events;
    struct attempt *attempt = owner;
    follow_tunnel(attempt, tunnel_read(attempt->dial->tunnel, fd));
}

static void start_tunnel(struct attempt *attempt)
{
    struct dial *dial = attempt->dial;
    event_del(&dial->next);
    for (struct attempt *other = dial->attempts; other < dial->attempts + dial->started; other++)
        if (other != attempt)
            abandon(other);
    dial->tunnel = memory_alloc(sizeof *dial->tunnel);
    event_assign(&attempt->ready, event_get_base(&dial->next), attempt->fd, EV_READ, on_proxy_answer,
                 attempt);
    follow_tunnel(attempt, tunnel_request(dial->tunnel, attempt->fd, dial->request.host, dial->request.port));
}

static void on_attempt(int fd, short events, void *owner)
{
    (void)events;
    struct attempt *attempt = owner;
    struct dial *dial = attempt->dial;
    /* Not SO_ERROR: a server that answers and resets at once has been reached, and its answer is to be read.
     */
    char byte;
    if (recv(fd, &byte, sizeof byte, MSG_PEEK) >= 0 || errno == EAGAIN) {
        (dial->request.proxy ? start_tunnel : succeed)(attempt);
        return;
    }
    fd_close(&attempt->fd);
    dial->pending--;
    events_add_for(&dial->next, 0);
}

static void on_next(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct dial *dial = owner;
    while (dial->started < dial->request.count) {
        struct attempt *attempt = &dial->attempts[dial->started];
        attempt->dial = dial;
        attempt->fd = begin_connect(dial, dial->request.addresses[dial->started++]);
        if (attempt->fd < 0)
            continue;
        dial->pending++;
        event_assign(&attempt->ready, event_get_base(&dial->next), attempt->fd, EV_WRITE, on_attempt,
                     attempt);
        event_add(&attempt->ready, NULL);
        events_add_for(&dial->next, HEAD_START_MS);
        return;
    }
    if (dial->pending == 0)
        give_up(dial, dial->request.count ? "cannot be reached" : "has a name that does not resolve");
}

struct dial *dial_start(struct event_base *base, const struct dial_request *request)
{
    const struct proxy *proxy = request->proxy;
    size_t count = proxy ? proxy->found.count : request->count;
    struct dial *dial = memory_alloc(sizeof *dial + count * sizeof(struct attempt));
    dial->request = *request;
    dial->request.count = count;
    dial->port = proxy ? proxy->policy->port : request->port;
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
    for (struct attempt *attempt = dial->attempts; attempt < dial->attempts + dial->started; attempt++)
        abandon(attempt);
    event_del(&dial->next);
    free(dial->tunnel);
    free(dial);
}
