/* One request to a session's supervisor that has one answer. */
#include "programs/service/session_exchange.h"

#include <stdlib.h>

#include "lib/base/fd.h"
#include "programs/service/service.h"

struct exchange {
    struct service *service;
    exchange_done *done;
    void *owner;
    struct service_child channel;
    struct rpc_lines lines;
    json_t *answer;
};

static void on_line(void *owner, const char *line, size_t length)
{
    struct exchange *exchange = owner;
    json_decref(exchange->answer);
    exchange->answer = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
}

static void on_received(void *owner, enum child_channel channel, const char *bytes, size_t length)
{
    (void)channel;
    rpc_lines_add_all(&((struct exchange *)owner)->lines, bytes, length);
}

static void on_ended(void *owner)
{
    struct exchange *exchange = owner;
    exchange->service->sessions.exchanges--;
    exchange->done(exchange->owner, exchange->answer);
    service_schedule(exchange->service);
    json_decref(exchange->answer);
    buffer_free(&exchange->lines.partial);
    free(exchange);
}

static void on_not_sent(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    on_ended(owner);
}

void exchange_start(struct service *service, int connection, const struct session_request *request,
                    exchange_done *done, void *owner)
{
    struct exchange *exchange = memory_alloc(sizeof *exchange);
    *exchange = (struct exchange){.service = service,
                                  .done = done,
                                  .owner = owner,
                                  .channel = {.received = on_received, .ended = on_ended, .owner = exchange},
                                  .lines = {.received = on_line, .owner = exchange}};
    service->sessions.exchanges++;
    struct error err;
    int ends[CHANNEL_END] = {-1, -1, -1, connection};
    /* A supervisor that could not build its jail may have said why, and hung up, before the request came. */
    if (connection >= 0 && session_request_send(connection, request, &err) < 0 && err.code != EPIPE) {
        exchange->answer = json_pack("{ss so}", "type", "error", "message", text_json(err.message));
        fd_close(&ends[CHANNEL_REPORTS]);
    }
    if (ends[CHANNEL_REPORTS] < 0 || child_follow(&exchange->channel, service->events, ends, &err) < 0)
        event_base_once(service->events, -1, EV_TIMEOUT, on_not_sent, exchange, NULL);
}

const char *exchange_failure(const json_t *answer)
{
    const char *error = member_string(json_object_get(answer, "result"), "error");
    if (!error && member_is(answer, "type", "error"))
        error = member_string(answer, "message");
    return error ? error : "the session's supervisor has ended, or cannot be reached";
}

bool exchange_came_too_late(const json_t *answer)
{
    return member_is_true(answer, "is_ending");
}
