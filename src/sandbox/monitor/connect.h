/* Explains an IPv4 or IPv6 destination that the jail's network namespace refuses. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "lib/policy/network_plan.h"
#include "lib/policy/network_refusal.h"
#include "lib/result/finding.h"

struct connect_classifier {
    const struct network_policy *policy;
    const struct network_plan *plan;
    int jail_diag; /* a sock_diag socket of the jail's namespace, which one thread at a time may use */
    int names;     /* -1, or a file in which the gateway keeps each slot's name, HOST_SIZE bytes apart */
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
/* Describes REFUSAL, whose bytes are not trusted. Fills OUT but for `pid` and `program`. */
void connect_explain(const struct refusal *refusal, struct finding *out);
