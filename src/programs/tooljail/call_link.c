/* The connection of `tooljail call` to the service. */
#include "programs/tooljail/call_link.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/cmdline/cli.h"

enum {
    RETRY_MS = 100,
    STABLE_MS = 1000,
    RECONNECT_MS = 30000,
    FIRST_CONNECT_MS = 3000 /* a restart is over by then, and a wrong path is the likelier cause */
};

/* A call with no key that has not started cannot be named; the service drops it with the connection. */
void call_link_cancel(struct call_exchange *exchange, int signal)
{
    const char *key = member_text(exchange->request, "key");
    exchange->abandoned = exchange->signal || exchange->socket < 0 || (!*key && !*exchange->id);
    exchange->signal = exchange->signal ? exchange->signal : signal;
    if (!exchange->abandoned)
        rpc_send(exchange->socket, CALL_OTHER_ID, "cancel",
                 json_pack("{ss}", *key ? "key" : "id", *key ? key : exchange->id));
}

void call_link_handle_signal(struct call_exchange *exchange)
{
    struct signalfd_siginfo info;
    if (read(exchange->signals, &info, sizeof info) == sizeof info)
        call_link_cancel(exchange, (int)info.ssi_signo);
}

bool call_link_await(struct call_exchange *exchange, int fd, short events, int timeout_ms)
{
    struct pollfd fds[] = {{fd, events, 0}, {exchange->signals, POLLIN, 0}};
    poll(fds, COUNT(fds), timeout_ms);
    if (fds[1].revents)
        call_link_handle_signal(exchange);
    return fds[0].revents;
}

int call_link_refused(const struct rpc_reply *reply, struct error *err)
{
    error_format(err, 0, "%s", reply->reason);
    if (reply->code == RPC_BUSY)
        err->code = EBUSY;
    return -1;
}

static uint64_t reconnect_ms(const struct call_exchange *exchange)
{
    if (exchange->has_reconnect)
        return exchange->reconnect_ms;
    return exchange->was_connected || *member_text(exchange->request, "key") ? RECONNECT_MS
                                                                             : FIRST_CONNECT_MS;
}

bool call_link_retry(struct call_exchange *exchange, struct call_outage *outage, uint64_t began_us,
                     const struct error *err)
{
    if (err->code != EBUSY && err->code != ECONNRESET && err->code != EPIPE && err->code != ECONNREFUSED &&
        err->code != ENOENT)
        return false;
    uint64_t now = clock_now_us();
    /* Only a connection that lasted restarts the clock: a service may hang up at once, every time. */
    if (!outage->since_us || now - began_us > STABLE_MS * 1000UL)
        outage->since_us = now;
    uint64_t waited_ms = (now - outage->since_us) / 1000;
    if (waited_ms >= reconnect_ms(exchange))
        return false;
    if (waited_ms > FIRST_CONNECT_MS && !outage->was_reported && exchange->shows_violations) {
        cli_print("waiting for the service: %s", err->message);
        outage->was_reported = true;
    }
    /* A busy service is not down: it may stay busy for as long as its calls may run. */
    if (err->code == EBUSY && !exchange->has_reconnect &&
        (outage->was_reported || !exchange->shows_violations))
        outage->since_us = now;
    call_link_await(exchange, -1, 0, RETRY_MS);
    return !exchange->signal;
}

static bool await_reply(void *owner, int socket)
{
    struct call_exchange *exchange = owner;
    while (!exchange->signal)
        if (call_link_await(exchange, socket, POLLIN, -1))
            return true;
    return false;
}

static json_t *request_once(struct call_exchange *exchange, const char *method, json_t *params,
                            struct error *err)
{
    AUTO_FD int socket = rpc_connect(exchange->path, err);
    if (socket < 0)
        return NULL;
    AUTO_JSON json_t *answer = rpc_call(socket, method, params, await_reply, exchange);
    struct rpc_reply reply = rpc_unpack_reply(answer);
    if (!answer)
        error_format(err, ECONNRESET, "the service at %s went away", exchange->path);
    else
        call_link_refused(&reply, err);
    return json_incref(reply.result);
}

json_t *call_link_request(struct call_exchange *exchange, const char *method, json_t *params,
                          struct error *err)
{
    struct call_outage outage = {0};
    for (;;) {
        uint64_t began_us = clock_now_us();
        json_t *result = request_once(exchange, method, params, err);
        if (result || !call_link_retry(exchange, &outage, began_us, err))
            return result;
    }
}
