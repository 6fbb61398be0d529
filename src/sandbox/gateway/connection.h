/*
 * One TCP connection through the gateway. connection.c checks, resolves, dials, filters and relays it;
 * route.c chooses its proxy; accept.c pairs it with its client; delivery.c flushes it once the tool has
 * closed it.
 */
#pragma once

#include "sandbox/gateway/accounts.h"
#include "sandbox/gateway/dial.h"
#include "sandbox/gateway/inspector.h"
#include "sandbox/gateway/lookup.h"
#include "sandbox/gateway/names.h"
#include "sandbox/gateway/pending_approval.h"
#include "sandbox/gateway/proxy.h"
#include "sandbox/gateway/relay.h"
#include "sandbox/gateway/reporter.h"
#include "sandbox/gateway/syn.h"

/* All open connections, and what they work with. */
struct connections {
    const struct network_policy *policy;
    const struct names *names;
    struct lookups *lookups;
    struct network_accounts accounts;
    struct inspector *inspector; /* or NULL */
    struct relay_pool relays;
    struct approval_queue approvals;
    struct proxies *proxies;
    struct dial_helpers helpers;
    struct syn_history *history;
    int diag; /* for tool_socket_state */
    LIST_HEAD(, connection) open;
    size_t count;      /* with those that the inspector has taken */
    size_t closed;     /* of those, how many the tool has closed */
    size_t unaccepted; /* and how many have no client yet */
    size_t limit;      /* of those that the tool has open */
    size_t capacity;   /* of all */
    bool draining;
};

/* The inspector's connection to a host. Its client is a socket pair, which cannot carry a reset. */
struct uplink {
    /* How many of the tool's bytes the owner has yet to write to the pair. */
    uint64_t (*unsent)(const void *owner);
    const void *owner;
    uint64_t started_us;           /* of the tool's connection */
    struct connection *connection; /* NULL once that has ended */
    bool was_reset;                /* the end of the pair's stream stands for a reset */
};

/* accept.c */

/* The tool is connecting. Its connect(2) ends as the gateway's own does, if that may come first. */
void connections_add_syn(struct connections *connections, const struct syn *syn);
/* Whether a connection may be accepted. */
bool connections_have_room(const struct connections *connections);
/* Takes over FD, on which the tool has connected. */
void connections_add_outgoing(struct connections *connections, int fd, const struct tool_socket *socket);
/* Takes over FD, a client on the host of the published PORT. */
void connections_add_published(struct connections *connections, int fd, uint16_t port);
/* The call ends while the connection of SOCKET, with BYTES in it, has not been accepted. */
void connections_note_unaccepted(struct connections *connections, const struct tool_socket *socket,
                                 uint64_t bytes);
/* Sets the `call` of SOCKET, on which the tool has connected. */
void connections_find_call(const struct connections *connections, struct tool_socket *socket);
/* Whether a connection was begun for the SYN of SOCKET, and still lacks a client. */
bool connections_await(const struct connections *connections, const struct tool_socket *socket);
/* Gives UPLINK that connection, or else a new one. Returns the owner's end of the pair, or -1. */
int uplink_open(struct uplink *uplink, struct connections *connections, const struct tool_socket *socket);
/* Before the owner closes its end. What it wrote is still delivered, and with RESET a reset follows. */
void uplink_close(struct uplink *uplink, bool reset);
/* Whether the tool has been given the response to the request that is being sent. */
void uplink_set_answered(const struct uplink *uplink, bool answered);

/* connection.c */

/* What the policy says of a connection to TO, before any lookup. */
enum network_verdict connections_evaluate(const struct connections *connections, struct endpoint to);

/* delivery.c */

/* Whether the tool has closed SOCKET, or the jail is dead: no error on it can reach the tool. */
bool connections_tool_has_closed(const struct connections *connections, const struct tool_socket *socket);
/*
 * Finds those that the tool has closed, which then end as soon as the remote side has what the tool sent, and
 * gives up on those that have stalled. Neither causes an event. HAS_QUEUE: clients wait to be accepted.
 */
void connections_sweep(struct connections *connections, bool has_queue);
/* Ends those that are still open, and reports what has failed. The loop must not run again. */
void connections_close(struct connections *connections);
