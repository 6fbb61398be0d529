/* What the gateway reports about one call. */
#pragma once

#include "lib/result/finding.h"
#include "lib/result/notices.h"
#include "sandbox/gateway/protocol.h"

/* Set the first group of fields. */
struct egress_call {
    void (*refused)(void *owner, const struct finding *finding);
    /*
     * An allowed connection has ended. TARGET is HOST:PORT as asked for. ADDRESS is the one that answered,
     * "" if none did, or "published" for a connection into the jail.
     */
    void (*connection)(void *owner, const char *target, const char *address, struct traffic traffic);
    /* The owner calls egress_answer, now or later. False if the question's slot is taken. */
    bool (*asked)(void *owner, const struct question *question);
    void *owner;
    struct notices *notices;
    struct traffic *traffic;
    const char *session; /* as in struct connect_classifier */

    size_t connect_failures, losses; /* how many were reported */
    struct error loss;               /* the first that the tool cannot know of; else its message is empty */
};

/* The gateway parses hostile bytes, so nothing in REPORT is trusted to be in range or NUL-terminated. */
int egress_call_take(struct egress_call *call, struct gateway_report *report, struct error *err);
/* Gives the number of the failures that got no notice of their own, and counts anew. */
void egress_call_sum_up(struct egress_call *call);
/* The fields of the event `connection`. */
json_t *egress_connection_to_json(const char *target, const char *address, struct traffic traffic);
