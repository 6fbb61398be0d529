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
    LASTED_MS = 1000,
    RECONNECT_MS = 30000,
    UNSEEN_MS = 3000 /* a restart is over by then, and a wrong path is the likelier cause */
};

/* A call with no key that has not started cannot be named; the service drops it with the connection. */
void call_link_cancel(struct call_session *session, int signal)
{
    const char *key = wire_text(session->request, "key");
    session->leaving = session->signal || session->socket < 0 || (!*key && !*session->id);
    session->signal = session->signal ? session->signal : signal;
    if (!session->leaving)
        rpc_send(session->socket, CALL_OTHER_ID, "cancel",
                 json_pack("{ss}", *key ? "key" : "id", *key ? key : session->id));
}

void call_link_take_signal(struct call_session *session)
{
    struct signalfd_siginfo info;
    if (read(session->signals, &info, sizeof info) == sizeof info)
        call_link_cancel(session, (int)info.ssi_signo);
}

bool call_link_await(struct call_session *session, int fd, short events, int timeout_ms)
{
    struct pollfd fds[] = {{fd, events, 0}, {session->signals, POLLIN, 0}};
    poll(fds, COUNT(fds), timeout_ms);
    if (fds[1].revents)
        call_link_take_signal(session);
    return fds[0].revents;
}

int call_link_refused(const struct rpc_reply *reply, struct error *err)
{
    error_format(err, 0, "%s", reply->reason);
    if (reply->code == RPC_BUSY)
        err->code = EBUSY;
    return -1;
}

static uint64_t reconnect_ms(const struct call_session *session)
{
    if (session->has_reconnect)
        return session->reconnect_ms;
    return session->was_connected || *wire_text(session->request, "key") ? RECONNECT_MS : UNSEEN_MS;
}

bool call_link_retry(struct call_session *session, struct call_absence *absence, uint64_t began_us,
                     const struct error *err)
{
    if (err->code != EBUSY && err->code != ECONNRESET && err->code != EPIPE && err->code != ECONNREFUSED &&
        err->code != ENOENT)
        return false;
    uint64_t now = clock_now_us();
    /* Only a connection that lasted restarts the clock: a service may hang up at once, every time. */
    if (!absence->since_us || now - began_us > LASTED_MS * 1000UL)
        absence->since_us = now;
    uint64_t waited_ms = (now - absence->since_us) / 1000;
    if (waited_ms >= reconnect_ms(session))
        return false;
    if (waited_ms > UNSEEN_MS && !absence->was_said && session->shows_violations) {
        cli_say("waiting for the service: %s", err->message);
        absence->was_said = true;
    }
    /* One that is busy is not away: it may take as long to finish its calls as they may run. */
    if (err->code == EBUSY && !session->has_reconnect && (absence->was_said || !session->shows_violations))
        absence->since_us = now;
    call_link_await(session, -1, 0, RETRY_MS);
    return !session->signal;
}

static bool await_reply(void *owner, int socket)
{
    struct call_session *session = owner;
    while (!session->signal)
        if (call_link_await(session, socket, POLLIN, -1))
            return true;
    return false;
}

static json_t *ask_once(struct call_session *session, const char *method, json_t *params, struct error *err)
{
    AUTO_FD int socket = rpc_connect(session->path, err);
    if (socket < 0)
        return NULL;
    AUTO_JSON json_t *answer = rpc_call(socket, method, params, await_reply, session);
    struct rpc_reply reply = rpc_unpack_reply(answer);
    if (!answer)
        error_format(err, ECONNRESET, "the service at %s went away", session->path);
    else
        call_link_refused(&reply, err);
    return json_incref(reply.result);
}

json_t *call_link_ask_aside(struct call_session *session, const char *method, json_t *params,
                            struct error *err)
{
    struct call_absence absence = {0};
    for (;;) {
        uint64_t began_us = clock_now_us();
        json_t *result = ask_once(session, method, params, err);
        if (result || !call_link_retry(session, &absence, began_us, err))
            return result;
    }
}
