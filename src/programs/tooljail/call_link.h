/* The connection of `tooljail call` to the service: waiting, canceling and reconnecting. */
#pragma once

#include "programs/tooljail/call_exchange.h"

/* The ids of its requests. */
enum {
    CALL_RUN_ID = 1,
    CALL_OTHER_ID,
    CALL_IGNORED_ID,
    CALL_STDIN_ID
};

/* How long the service has been unreachable. Zero it first. */
struct call_outage {
    uint64_t since_us;
    bool was_reported;
};

/* Waits for FD, a signal or the timeout, and returns whether FD is ready. */
bool call_link_await(struct call_exchange *exchange, int fd, short events, int timeout_ms);
void call_link_handle_signal(struct call_exchange *exchange);
void call_link_cancel(struct call_exchange *exchange, int signal);
/* Makes an error of REPLY. The code is EBUSY for "busy", and otherwise 0. */
int call_link_refused(const struct rpc_reply *reply, struct error *err);
/*
 * A request that is safe to repeat, and was begun at BEGAN_US, has failed with ERR. Returns whether to send
 * it again, after a pause.
 */
bool call_link_retry(struct call_exchange *exchange, struct call_outage *outage, uint64_t began_us,
                     const struct error *err);
/* Sends such a request on a second connection, so that events wait meanwhile. Returns its result or NULL. */
json_t *call_link_request(struct call_exchange *exchange, const char *method, json_t *params,
                          struct error *err);
