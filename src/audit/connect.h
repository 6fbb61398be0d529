/* Explains an IPv4 or IPv6 destination that the jail's network namespace refuses. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "audit/finding.h"

struct connect_classifier;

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
