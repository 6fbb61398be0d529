/* One client's connection. */
#include "programs/service/client.h"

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
    SHORT_LINE_MAX = 64 << 10, /* past this, a line needs one of the few slots for long lines */
    LONG_LINES_MAX = 4,
};

static size_t unread(const struct service_client *client)
{
    return client->stream ? evbuffer_get_length(bufferevent_get_output(client->stream)) : 0;
}

bool client_is_behind(const struct service_client *client)
{
    return unread(client) > BEHIND_BYTES;
}

static void close_later(struct service_client *client)
{
    bufferevent_trigger_event(client->stream, BEV_EVENT_ERROR, BEV_TRIG_DEFER_CALLBACKS);
}

static void drop(struct service_client *client, const char *reason)
{
    client->service->log("dropped the client with pid %d: %s", client->pid, reason);
    client->service->stats.dropped++;
    client->dropped = true;
    close_later(client);
}

static void close_if_finished(struct service_client *client)
{
    if (client->stream && client->finishing && !client->rpc.held && !unread(client))
        close_later(client);
}

void client_send(void *owner, const json_t *message)
{
    struct service_client *client = owner;
    if (!client->stream || client->dropped)
        return;
    AUTO_BUFFER struct buffer line = {0};
    /* An id must come back as it was sent, so one with a fraction must not be rounded. */
    bool exact = json_is_real(json_object_get(message, "id")) ||
                 json_is_real(json_object_get(json_object_get(message, "params"), "request"));
    if (exact)
        text_add_exact_json_line(&line, message);
    else
        text_add_json_line(&line, message);
    if (unread(client) > UNREAD_MAX)
        drop(client, "it left more than 64 MiB of answers unread");
    else if (bufferevent_write(client->stream, line.data, line.length) < 0)
        drop(client, "there is no memory for its answers");
}

void client_on_idle(void *owner)
{
    struct service_client *client = owner;
    if (client->stream)
        close_if_finished(client);
    else
        free(client);
}

static struct timeval timeout_of(const struct service *service)
{
    return (struct timeval){(time_t)(service->client_timeout_ms / 1000),
                            (suseconds_t)(service->client_timeout_ms % 1000 * 1000)};
}

/* A client may send slowly, but not while it holds a slot that others may be waiting for. */
static void on_line_overdue(evutil_socket_t fd, short what, void *owner)
{
    struct service_client *client = owner;
    (void)fd, (void)what;
    if (!client->finishing && !client->dropped)
        drop(client, "it has left a long line unfinished for as long as --patience allows");
}

static bool needs_slot(const struct service_client *client)
{
    return client->lines.partial.length > SHORT_LINE_MAX && !client->has_slot;
}

/* Takes a slot for the client's line if it needs one and one is free. */
static bool may_read(struct service_client *client)
{
    if (needs_slot(client) && client->service->long_lines < LONG_LINES_MAX) {
        client->service->long_lines++;
        client->has_slot = true;
        struct timeval timeout = timeout_of(client->service);
        evtimer_add(client->line_deadline, &timeout);
    }
    return !client->finishing && !client_is_behind(client) && !needs_slot(client);
}

static void release_slot(struct service_client *client)
{
    if (!client->has_slot)
        return;
    client->service->long_lines--;
    client->has_slot = false;
    evtimer_del(client->line_deadline);
    for (struct service_client *each = TAILQ_FIRST(&client->service->clients); each;
         each = TAILQ_NEXT(each, link))
        if (needs_slot(each))
            bufferevent_trigger(each->stream, EV_READ, BEV_TRIG_DEFER_CALLBACKS);
}

void client_close(struct service_client *client)
{
    struct service *service = client->service;
    epoll_ctl(service->hangups, EPOLL_CTL_DEL, bufferevent_getfd(client->stream), NULL);
    buffer_free(&client->lines.partial);
    release_slot(client);
    event_free(client->line_deadline);
    bufferevent_free(client->stream);
    client->stream = NULL;
    TAILQ_REMOVE(&service->clients, client, link);
    service->client_count--;
    /* Held meanwhile, so that the release of its last request cannot free it under job_forget. */
    struct rpc_request reference = rpc_hold(&(struct rpc_request){.connection = &client->rpc});
    EACH_JOB (job, service)
        job_forget(job, client);
    rpc_release(&reference);
    service_schedule(service);
}

void client_finish(struct service_client *client)
{
    client->finishing = true;
    bufferevent_disable(client->stream, EV_READ);
    close_if_finished(client);
}

static void on_line(void *owner, const char *line, size_t length)
{
    struct service_client *client = owner;
    if (!rpc_receive(&client->rpc, line, length) && line)
        client->service->stats.refused++;
}

static void on_input(struct bufferevent *stream, void *owner)
{
    struct service_client *client = owner;
    struct evbuffer *input = bufferevent_get_input(stream);
    while (evbuffer_get_length(input) && may_read(client)) {
        const char *bytes = (const char *)evbuffer_pullup(input, -1);
        evbuffer_drain(input, rpc_lines_add(&client->lines, bytes, evbuffer_get_length(input)));
        if (!client->lines.partial.length)
            release_slot(client);
    }
    if (may_read(client))
        bufferevent_enable(stream, EV_READ);
    else
        bufferevent_disable(stream, EV_READ);
}

static void on_all_written(struct bufferevent *stream, void *owner)
{
    struct service_client *client = owner;
    on_input(stream, client);
    EACH_JOB (job, client->service)
        if (job->state == JOB_RUNNING && job->waiters)
            job_throttle(job);
    close_if_finished(client);
}

/*
 * EOF may be a half-close, as with socat, and then the client still wants its answers. Only a hang-up shows
 * that it has gone, and libevent cannot wait for that alone, so epoll does.
 */
static void end_input(struct service_client *client)
{
    struct epoll_event hangup = {.data.ptr = client};
    rpc_lines_end(&client->lines);
    release_slot(client);
    client_finish(client);
    if (epoll_ctl(client->service->hangups, EPOLL_CTL_ADD, bufferevent_getfd(client->stream), &hangup) < 0)
        drop(client, "its connection cannot be watched");
}

static void on_condition(struct bufferevent *stream, short what, void *owner)
{
    (void)stream;
    if (what & BEV_EVENT_ERROR)
        client_close(owner);
    else if (what & BEV_EVENT_TIMEOUT)
        drop(owner, "it has read none of its answers for as long as --patience allows");
    else
        end_input(owner);
}

static int admit(const struct service *service, int fd, struct ucred *credentials, struct error *err)
{
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, &(socklen_t){sizeof *credentials}) < 0)
        return rpc_error(err, RPC_NOT_PERMITTED, "the kernel does not say who you are");
    bool allowed = false;
    for (size_t i = 0; i < service->uids.count; i++)
        allowed |= credentials->uid == service->uids.items[i];
    if (!allowed)
        return rpc_error(err, RPC_NOT_PERMITTED, "uid %u may not use this service; see --allow-uid",
                         credentials->uid);
    if (service->client_count >= CLIENTS_MAX)
        return rpc_error(err, RPC_BUSY, "busy: there are %d connections already; send many requests on one",
                         CLIENTS_MAX);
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

void client_accept(struct service *service, int fd)
{
    struct ucred credentials;
    struct error err = {RPC_BUSY, "busy: there is no memory for a connection"};
    struct bufferevent *stream = NULL;
    if (admit(service, fd, &credentials, &err) == 0)
        stream = bufferevent_socket_new(service->events, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        service->stats.refused++;
        struct rpc_connection refused = {.protocol = &(struct rpc_protocol){.send = send_and_close},
                                         .owner = &fd};
        rpc_refuse(&(struct rpc_request){.connection = &refused, .id = json_null()}, err.code, NULL, "%s",
                   err.message);
        return;
    }
    struct service_client *client = memory_alloc(sizeof *client);
    *client = (struct service_client){
        .service = service, .stream = stream, .uid = credentials.uid, .pid = credentials.pid};
    client->rpc = (struct rpc_connection){.protocol = &service_protocol, .owner = client};
    client->lines = (struct rpc_lines){.max = RPC_LINE_MAX, .received = on_line, .owner = client};
    TAILQ_INSERT_TAIL(&service->clients, client, link);
    service->client_count++;
    client->line_deadline = evtimer_new(service->events, on_line_overdue, client);
    struct timeval timeout = timeout_of(service);
    bufferevent_set_timeouts(stream, NULL, &timeout);
    bufferevent_setcb(stream, on_input, on_all_written, on_condition, client);
    bufferevent_enable(stream, EV_READ);
}
