/* One client's connection. */
#include "programs/service/peer.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "programs/service/service.h"

enum {
    BEHIND_BYTES = 256 << 10,  /* past this, its requests and its tools' output wait */
    UNREAD_MAX = 64 << 20,     /* past this, it is dropped */
    SHORT_LINE_MAX = 64 << 10, /* past this, a line needs one of the few places for long ones */
    LONG_LINES_MAX = 4,
};

static size_t unread(const struct peer *peer)
{
    return peer->stream ? evbuffer_get_length(bufferevent_get_output(peer->stream)) : 0;
}

bool peer_is_behind(const struct peer *peer)
{
    return unread(peer) > BEHIND_BYTES;
}

static void close_later(struct peer *peer)
{
    bufferevent_trigger_event(peer->stream, BEV_EVENT_ERROR, BEV_TRIG_DEFER_CALLBACKS);
}

static void drop(struct peer *peer, const char *reason)
{
    peer->service->say("dropped the client with pid %d: %s", peer->pid, reason);
    peer->service->stats.dropped++;
    peer->dropped = true;
    close_later(peer);
}

static void close_if_finished(struct peer *peer)
{
    if (peer->stream && peer->finishing && !peer->rpc.held && !unread(peer))
        close_later(peer);
}

void peer_send(void *owner, const json_t *message)
{
    struct peer *peer = owner;
    if (!peer->stream || peer->dropped)
        return;
    AUTO_BUFFER struct buffer line = {0};
    /* An id must come back as it was sent, also one with a fraction. */
    bool exact = json_is_real(json_object_get(message, "id")) ||
                 json_is_real(json_object_get(json_object_get(message, "params"), "request"));
    if (exact)
        text_add_exact_json_line(&line, message);
    else
        text_add_json_line(&line, message);
    if (unread(peer) > UNREAD_MAX)
        drop(peer, "it left more than 64 MiB of answers unread");
    else if (bufferevent_write(peer->stream, line.data, line.length) < 0)
        drop(peer, "there is no memory for its answers");
}

void peer_on_idle(void *owner)
{
    struct peer *peer = owner;
    if (peer->stream)
        close_if_finished(peer);
    else
        free(peer);
}

static struct timeval patience_of(const struct service *service)
{
    return (struct timeval){(time_t)(service->patience_ms / 1000),
                            (suseconds_t)(service->patience_ms % 1000 * 1000)};
}

/* It may be as slow as it likes, but not while it holds a place that others may be waiting for. */
static void on_line_overdue(evutil_socket_t fd, short what, void *owner)
{
    struct peer *peer = owner;
    (void)fd, (void)what;
    if (!peer->finishing && !peer->dropped)
        drop(peer, "it has left a long line unfinished for as long as --patience allows");
}

static bool needs_place(const struct peer *peer)
{
    return peer->lines.partial.length > SHORT_LINE_MAX && !peer->has_place;
}

/* Takes a place for its line if it needs one and there is one. */
static bool may_read(struct peer *peer)
{
    if (needs_place(peer) && peer->service->long_lines < LONG_LINES_MAX) {
        peer->service->long_lines++;
        peer->has_place = true;
        struct timeval patience = patience_of(peer->service);
        evtimer_add(peer->line_deadline, &patience);
    }
    return !peer->finishing && !peer_is_behind(peer) && !needs_place(peer);
}

static void release_slot(struct peer *peer)
{
    if (!peer->has_place)
        return;
    peer->service->long_lines--;
    peer->has_place = false;
    evtimer_del(peer->line_deadline);
    for (struct peer *each = TAILQ_FIRST(&peer->service->peers); each; each = TAILQ_NEXT(each, link))
        if (needs_place(each))
            bufferevent_trigger(each->stream, EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}

void peer_close(struct peer *peer)
{
    struct service *service = peer->service;
    epoll_ctl(service->hangups, EPOLL_CTL_DEL, bufferevent_getfd(peer->stream), NULL);
    buffer_free(&peer->lines.partial);
    release_slot(peer);
    event_free(peer->line_deadline);
    bufferevent_free(peer->stream);
    peer->stream = NULL;
    TAILQ_REMOVE(&service->peers, peer, link);
    service->peer_count--;
    /* Held meanwhile, so that the release of its last request cannot free it under queue_forget. */
    struct rpc_request reference = rpc_hold(&(struct rpc_request){.connection = &peer->rpc});
    queue_forget(service, peer);
    rpc_release(&reference);
    service_review(service);
}

void peer_finish(struct peer *peer)
{
    peer->finishing = true;
    bufferevent_disable(peer->stream, EV_READ);
    close_if_finished(peer);
}

void peer_reap(struct service *service)
{
    struct epoll_event gone;
    while (epoll_wait(service->hangups, &gone, 1, 0) == 1)
        peer_close(gone.data.ptr);
}

static void on_line(void *owner, const char *line, size_t length)
{
    struct peer *peer = owner;
    if (!rpc_receive(&peer->rpc, line, length) && line)
        peer->service->stats.refused++;
}

static void on_input(struct bufferevent *stream, void *owner)
{
    struct peer *peer = owner;
    struct evbuffer *input = bufferevent_get_input(stream);
    while (evbuffer_get_length(input) && may_read(peer)) {
        const char *bytes = (const char *)evbuffer_pullup(input, -1);
        evbuffer_drain(input, rpc_lines_add(&peer->lines, bytes, evbuffer_get_length(input)));
        if (!peer->lines.partial.length)
            release_slot(peer);
    }
    if (may_read(peer))
        bufferevent_enable(stream, EV_READ);
    else
        bufferevent_disable(stream, EV_READ);
}

static void on_all_written(struct bufferevent *stream, void *owner)
{
    struct peer *peer = owner;
    on_input(stream, peer);
    queue_pace(peer->service);
    close_if_finished(peer);
}

/*
 * The end of its input may be a half-close, as socat's is, and then it still wants its answers. Only a
 * hang-up tells that it has gone, and only epoll can wait for that alone.
 */
static void end_input(struct peer *peer)
{
    struct epoll_event hangup = {.data.ptr = peer};
    rpc_lines_end(&peer->lines);
    release_slot(peer);
    peer_finish(peer);
    if (epoll_ctl(peer->service->hangups, EPOLL_CTL_ADD, bufferevent_getfd(peer->stream), &hangup) < 0)
        drop(peer, "its connection cannot be watched");
}

static void on_condition(struct bufferevent *stream, short what, void *owner)
{
    (void)stream;
    if (what & BEV_EVENT_ERROR)
        peer_close(owner);
    else if (what & BEV_EVENT_TIMEOUT)
        drop(owner, "it has read none of its answers for as long as --patience allows");
    else
        end_input(owner);
}

static int admit(const struct service *service, int fd, struct ucred *who, struct error *err)
{
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, who, &(socklen_t){sizeof *who}) < 0)
        return rpc_error(err, RPC_NOT_PERMITTED, "the kernel does not say who you are");
    bool allowed = false;
    for (size_t i = 0; i < service->uids.count; i++)
        allowed |= who->uid == service->uids.items[i];
    if (!allowed)
        return rpc_error(err, RPC_NOT_PERMITTED, "uid %u may not use this service; see --allow-uid",
                         who->uid);
    if (service->peer_count >= PEERS_MAX)
        return rpc_error(err, RPC_BUSY, "busy: there are %d connections already; send many requests on one",
                         PEERS_MAX);
    return 0;
}

/* One non-blocking write, so that an unauthenticated connection makes the service hold nothing. */
static void send_and_close(void *fd, const json_t *message)
{
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, message);
    send(*(int *)fd, line.data, line.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(*(int *)fd);
}

void peer_accept(struct service *service, int fd)
{
    struct ucred who;
    struct error err = {RPC_BUSY, "busy: there is no memory for a connection"};
    struct bufferevent *stream = NULL;
    if (admit(service, fd, &who, &err) == 0)
        stream = bufferevent_socket_new(service->events, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        service->stats.refused++;
        struct rpc_connection refused = {.protocol = &(struct rpc_protocol){.send = send_and_close},
                                         .owner = &fd};
        rpc_refuse(&(struct rpc_request){.connection = &refused, .id = json_null()}, err.code, NULL, "%s",
                   err.message);
        return;
    }
    struct peer *peer = memory_alloc(sizeof *peer);
    *peer = (struct peer){.service = service, .stream = stream, .uid = who.uid, .pid = who.pid};
    peer->rpc = (struct rpc_connection){.protocol = &service_protocol, .owner = peer};
    peer->lines = (struct rpc_lines){.max = RPC_LINE_MAX, .received = on_line, .owner = peer};
    TAILQ_INSERT_TAIL(&service->peers, peer, link);
    service->peer_count++;
    peer->line_deadline = evtimer_new(service->events, on_line_overdue, peer);
    struct timeval patience = patience_of(service);
    bufferevent_set_timeouts(stream, NULL, &patience);
    bufferevent_setcb(stream, on_input, on_all_written, on_condition, peer);
    bufferevent_enable(stream, EV_READ);
}
