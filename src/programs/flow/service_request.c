/* One request to the service, sent again until it is answered. */
#include "programs/flow/service_request.h"

#include <errno.h>

#include "lib/base/clock.h"

enum {
    REQUEST_ID = 1,
    RETRY_US = 20000,
    STABLE_US = 1000000,
    OUTAGE_MAX_US = 30000000
};

static void retry_after(struct service_request *request, suseconds_t microseconds)
{
    channel_close(&request->channel);
    evtimer_add(request->retry, (&(struct timeval){0, microseconds}));
}

/* Only a connection that lasted restarts the clock: a service may hang up at once, every time. */
static void retry_or_fail(struct service_request *request, const struct error *err)
{
    uint64_t now = clock_now_us();
    if (!request->lost_us || now - request->sent_us > STABLE_US)
        request->lost_us = now;
    if (now - request->lost_us < OUTAGE_MAX_US) {
        retry_after(request, RETRY_US);
        return;
    }
    struct error last = *err;
    if (request->service->socket)
        error_append(&last, "see that tooljail serve runs there, or name another --socket");
    else
        error_append(&last, "see %s/" SERVICE_LOG, request->service->run_dir->path);
    request->answered(request->owner, NULL, &last);
}

static void on_ended(void *owner, bool broken)
{
    (void)broken;
    struct error err;
    error_format(&err, 0, "the service keeps hanging up");
    retry_or_fail(owner, &err);
}

static void on_line(void *owner, const char *line, size_t length)
{
    struct service_request *request = owner;
    json_error_t problem;
    AUTO_JSON json_t *message = rpc_parse(line, length, &problem);
    struct rpc_reply reply = rpc_unpack_reply(message);
    struct error err;
    error_format(&err, 0, "the service: %s", message ? reply.reason : problem.text);
    if (reply.event && request->notified)
        request->notified(request->owner, reply.event);
    else if (reply.code == RPC_BUSY)
        retry_after(request, RETRY_US);
    else if (reply.code == RPC_STORAGE_FAILED)
        retry_or_fail(request, &err);
    else if (reply.id == REQUEST_ID || reply.code == RPC_INVALID_REQUEST)
        request->answered(request->owner, &reply, &err);
    else
        request->answered(request->owner, NULL, &err);
}

static void on_due(int unused, short what, void *owner)
{
    (void)unused, (void)what;
    struct service_request *request = owner;
    struct error err;
    request->sent_us = clock_now_us();
    if (!request->channel.stream) {
        int fd = service_link_connect(request->service, request->base, &err);
        if (fd < 0) {
            if (err.code == EAGAIN)
                retry_or_fail(request, &err);
            else
                request->answered(request->owner, NULL, &err);
            return;
        }
        request->channel =
            (struct channel){.lines = {.received = on_line, .owner = request}, .ended = on_ended};
        channel_open(&request->channel, request->base, fd);
    }
    channel_send(&request->channel, request->message);
}

void service_request_send(struct service_request *request, const char *method, json_t *params)
{
    json_decref(request->message);
    request->message = rpc_pack_request(json_integer(REQUEST_ID), method, params);
    request->lost_us = 0;
    if (!request->retry)
        request->retry = evtimer_new(request->base, on_due, request);
    event_active(request->retry, EV_TIMEOUT, 0);
}

void service_request_notify(struct service_request *request, const char *method, json_t *params)
{
    AUTO_JSON json_t *notification = rpc_pack_request(NULL, method, params);
    channel_send(&request->channel, notification);
}

void service_request_close(struct service_request *request)
{
    channel_close(&request->channel);
    if (request->retry)
        event_free(request->retry);
    json_decref(request->message);
}

struct awaited {
    bool ended;
    json_t *result;
    struct error *err;
};

static void on_awaited_answer(void *owner, const struct rpc_reply *reply, const struct error *err)
{
    struct awaited *awaited = owner;
    awaited->ended = true;
    awaited->result = reply ? json_incref(reply->result) : NULL;
    *awaited->err = *err;
}

json_t *service_request_await(struct service_link *service, struct event_base *base, const char *method,
                              struct error *err)
{
    struct awaited awaited = {.err = err};
    struct service_request request = {
        .service = service, .base = base, .answered = on_awaited_answer, .owner = &awaited};
    service_request_send(&request, method, json_object());
    while (!awaited.ended && event_base_loop(base, EVLOOP_ONCE) == 0)
        continue;
    service_request_close(&request);
    if (!awaited.ended)
        error_format(err, errno, "the event loop");
    return awaited.result;
}
