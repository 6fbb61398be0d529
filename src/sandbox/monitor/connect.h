/* Explains an IPv4 or IPv6 destination that the jail's network namespace refuses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "lib/policy/network_plan.h"
#include "lib/policy/network_refusal.h"
#include "lib/result/finding.h"

struct connect_classifier {
    const char *session; /* or NULL: the name to give `tooljail session allow`, for hints */
    /* In a session another thread may replace these two. What they pointed to stays as it was. */
    const struct network_policy *_Atomic policy;
    const struct network_plan *_Atomic plan;
    int jail_diag; /* a sock_diag socket of the jail's namespace, which one thread at a time may use */
    int names;     /* -1, or a file in which the gateway keeps each slot's name, HOST_SIZE bytes apart */
};

/* In a session: how the gateway tells one call's sockets from another's. See gateway/protocol.h. */
struct call_mark {
    uint32_t number;
    atomic_bool is_used; /* on a socket that leads to the gateway */
};

struct connect_attempt {
    struct sockaddr_storage address; /* AF_INET or AF_INET6, as the tool gave it, padded with zeros */
    bool stream;                     /* TCP */
    bool sends;                      /* sendto(2) or its like, rather than connect(2) */
};

/*
 * Whether ATTEMPT fails because of the policy and will not reach the gateway, which reports its own
 * refusals. If so, fills OUT but for `pid` and `program`.
 */
bool connect_classify(const struct connect_classifier *classifier, const struct connect_attempt *attempt,
                      struct finding *out);
/* Whether ATTEMPT is addressed to the gateway. */
bool connect_reaches_gateway(const struct connect_classifier *classifier,
                             const struct connect_attempt *attempt);
/* Marks SOCKET, if it is of IPv4 or IPv6. The owner of the jail's user namespace may. */
void connect_mark(int socket, uint32_t number);
/* Describes REFUSAL, whose bytes are not trusted. Fills OUT but for `pid` and `program`. */
void connect_explain(const struct refusal *refusal, const char *session, struct finding *out);
