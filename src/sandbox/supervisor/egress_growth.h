/* What a session's network gains after its start: published ports, and rules of `allow`. */
#pragma once

#include "sandbox/supervisor/egress.h"

enum {
    EGRESS_PUBLISH_LIMIT = 256,
    EGRESS_ADDED_RULE_LIMIT = 1024
};

/* Called when all else has succeeded, and before the change takes effect. A failure stops it. */
struct egress_audit {
    int (*record)(void *owner, struct error *err);
    void *owner;
};

/*
 * Publishes the jail's PORT at *HOST_PORT, or if that is 0 at any free one, which it sets before the audit. A
 * port that is published already keeps its place, and has no audit.
 */
int egress_publish(struct egress *egress, uint16_t port, uint16_t *host_port, struct egress_audit audit,
                   struct error *err);
/* [{"port", "host_port"}], with those of the policy. */
json_t *egress_published(const struct egress *egress);
/* TEXT is a rule as network_rule_format gives it. One that is there already has no audit. */
int egress_allow(struct egress *egress, const char *text, struct egress_audit audit, struct error *err);
/* Answers one struct connect_order. */
void egress_serve_connector(void *egress);
