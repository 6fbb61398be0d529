/* One TCP connection through the gateway: judged, resolved, dialled, screened, relayed and reported. */
#pragma once

#include "gateway/hold.h"
#include "gateway/inspector.h"
#include "gateway/lookup.h"
#include "gateway/names.h"
#include "gateway/proxy.h"
#include "gateway/relay.h"
#include "gateway/reporter.h"

/* All open connections, and what they work with. */
struct connections {
    const struct network_policy *policy;
    const struct names *names;
    struct lookups *lookups;
    struct reporter *reporter;
    struct inspector *inspector; /* or NULL */
    struct relay_pool relays;
    struct holds holds;
    struct proxy proxy;
    LIST_HEAD(, connection) open;
    size_t count; /* with those that the inspector has taken */
    bool draining;
};

/* Takes over FD, on which the tool has connected to TO. */
void connections_add_outgoing(struct connections *connections, int fd, struct endpoint to);
/* The same for the inspector's way to a host, where FD is of a socket pair. */
void connections_add_inspected(struct connections *connections, int fd, struct endpoint to);
/* What the policy says of a connection to TO, before any lookup. */
enum network_verdict connections_judge(const struct connections *connections, struct endpoint to);
/* Takes over FD, on which a program of the host has connected to a published PORT. SERVICE is init's line. */
void connections_add_published(struct connections *connections, int fd, uint16_t port, int service);
/* The jail is dead: from now on a connection ends as soon as the far side has what the jail sent. */
void connections_drain(struct connections *connections);
/* Ends and reports those that are still open. The loop must not turn again. */
void connections_close(struct connections *connections);
