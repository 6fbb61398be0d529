/* The gateway's reports to the supervisor. Each waits for room, so a flood is slowed and never lost. */
#pragma once

#include "sandbox/gateway/protocol.h"

struct reporter {
    int fd;
    uint32_t call;
    struct traffic unreported; /* relays add to it */
};

/* Adds the call and its traffic to REPORT. */
void reporter_send(struct reporter *reporter, struct gateway_report *report);
/* PORT is 0 for a lookup. */
void reporter_refused(struct reporter *reporter, enum refusal_cause cause, const char *host, uint16_t port,
                      const char *detail);
void reporter_request(struct reporter *reporter, const char *rule, const char *target, const char *hint);
void reporter_no_record(struct reporter *reporter, const char *name);
/* Sends the traffic if there is any, or ALWAYS, as a sign of life. */
void reporter_traffic(struct reporter *reporter, bool always);
/* The last report. FAILURE is NULL if all went well. */
void reporter_end(struct reporter *reporter, const struct error *failure);
