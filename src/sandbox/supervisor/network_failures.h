/* Puts into words what the gateway could not connect to, and what it could not deliver. */
#pragma once

#include "lib/result/notices.h"
#include "sandbox/gateway/protocol.h"

/* Zero it to start. */
struct network_failures {
    size_t connects, losses; /* how many were reported */
    bool has_loss;           /* one that the tool cannot know of */
    struct error loss;       /* the first such */
};

/* REPORT is a REPORT_CONNECT_FAILED or a REPORT_NOT_DELIVERED, whatever bytes it holds. */
void network_failures_add(struct network_failures *failures, struct notices *notices,
                          const struct report *report);
/* Counts those that got no notice of their own. */
void network_failures_end(const struct network_failures *failures, struct notices *notices);
