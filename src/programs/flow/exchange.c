/* One request to the service, sent again until it is answered. */
#include "programs/flow/exchange.h"

#include <errno.h>

#include "lib/base/clock.h"

enum {
    REQUEST_ID = 1,
    RETRY_US = 20000,
    STABLE_US = 1000000,
    OUTAGE_MAX_US = 30000000
};

static void retry_after(struct exchange *exchange, suseconds_t microseconds)
{
    channel_close(&exchange->channel);
    evtimer_add(exchange->retry, (&(struct timeval){0, microseconds}));
}

/* Only a connection that lasted restarts the clock: a service may hang up at once, every time. */
static void retry_or_fail(struct exchange *exchange, const struct error *err)
{
    uint64_t now = clock_now_us();
    if (!exchange->lost_us || now - exchange->sent_us > STABLE_US)
        exchange->lost_us = now;
    if (now - exchange->lost_us < OUTAGE_MAX_US) {
        retry_after(exchange, RETRY_US);
        return;
    }
    struct error last = *err;
    if (exchange->jails->socket)
        error_append(&last, "see that tooljail serve runs there, or name another --socket");
    else
        error_append(&last, "see %s/" JAILS_LOG, exchange->jails->place->path);
    exchange->failed(exchange->owner, &last);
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
    struct exchange *exchange = owner;
    json_error_t problem;
    AUTO_JSON json_t *message = rpc_parse(line, length, &problem);
    struct rpc_reply reply = rpc_unpack_reply(message);
    struct error err;
    error_format(&err, 0, "the service: %s", message ? reply.reason : problem.text);
    if (reply.event && exchange->notified)
        exchange->notified(exchange->owner, reply.event);
    else if (reply.code == RPC_BUSY)
        retry_after(exchange, RETRY_US);
    else if (reply.code == RPC_STORAGE_FAILED)
        retry_or_fail(exchange, &err);
    else if (reply.id == REQUEST_ID || reply.code == RPC_INVALID_REQUEST)
        exchange->answered(exchange->owner, message);
    else
        exchange->failed(exchange->owner, &err);
}

static void on_due(int unused, short what, void *owner)
{
    (void)unused, (void)what;
    struct exchange *exchange = owner;
    struct error err;
    exchange->sent_us = clock_now_us();
    if (!exchange->channel.stream) {
        int fd = jails_connect(exchange->jails, exchange->base, &err);
        if (fd < 0) {
            if (err.code == EAGAIN)
                retry_or_fail(exchange, &err);
            else
                exchange->failed(exchange->owner, &err);
            return;
        }
        exchange->channel =
            (struct channel){.lines = {.received = on_line, .owner = exchange}, .ended = on_ended};
        channel_open(&exchange->channel, exchange->base, fd);
    }
    channel_send(&exchange->channel, exchange->message);
}

void exchange_send(struct exchange *exchange, const char *method, json_t *params)
{
    json_decref(exchange->message);
    exchange->message = rpc_pack_request(json_integer(REQUEST_ID), method, params);
    exchange->lost_us = 0;
    if (!exchange->retry)
        exchange->retry = evtimer_new(exchange->base, on_due, exchange);
    event_active(exchange->retry, EV_TIMEOUT, 0);
}

void exchange_tell(struct exchange *exchange, const char *method, json_t *params)
{
    AUTO_JSON json_t *notification = rpc_pack_request(NULL, method, params);
    channel_send(&exchange->channel, notification);
}

void exchange_close(struct exchange *exchange)
{
    channel_close(&exchange->channel);
    if (exchange->retry)
        event_free(exchange->retry);
    json_decref(exchange->message);
}

struct awaited {
    bool ended;
    json_t *result;
    struct error *err;
};

static void on_awaited_answer(void *owner, json_t *message)
{
    struct awaited *awaited = owner;
    awaited->ended = true;
    awaited->result = json_incref(json_object_get(message, "result"));
    error_format(awaited->err, 0, "the service: %s", rpc_unpack_reply(message).reason);
}

static void on_awaited_failure(void *owner, const struct error *err)
{
    struct awaited *awaited = owner;
    awaited->ended = true;
    *awaited->err = *err;
}

json_t *exchange_await(struct jails *jails, struct event_base *base, const char *method, struct error *err)
{
    struct awaited awaited = {.err = err};
    struct exchange exchange = {.jails = jails,
                                .base = base,
                                .answered = on_awaited_answer,
                                .failed = on_awaited_failure,
                                .owner = &awaited};
    exchange_send(&exchange, method, json_object());
    while (!awaited.ended && event_base_loop(base, EVLOOP_ONCE) == 0)
        continue;
    exchange_close(&exchange);
    if (!awaited.ended)
        error_format(err, errno, "the event loop");
    return awaited.result;
}
