/* Gathers the gateway's configuration from the policy and the host, and sends it. See gateway/protocol.h. */
#pragma once

#include "sandbox/gateway/protocol.h"
#include "sandbox/plan/host.h"
#include "sandbox/plan/plan.h"
#include "sandbox/plan/trust.h"
#include "sandbox/supervisor/call.h"

#define BRIEFING_EMPTY ((struct briefing){.proxy_variables = -1})
#define AUTO_BRIEFING __attribute__((cleanup(briefing_free)))

struct briefing {
    struct arena arena;
    struct config_item *items;
    size_t count;
    struct string_list own_files, secret_files; /* for the plan, as are the stand-ins */
    struct variable_list stand_ins;
    int proxy_variables; /* or -1; for either gateway, with the policy and the sockets */
};

/* Leaves OUT with no items if the plain gateway will do. Replaces the secrets in our own environment. */
int briefing_gather(struct briefing *out, const struct call_request *request, struct error *err);
/* Sends the files to the gateway on CONTROL, and gives PLAN the certificates that it answers with. */
int briefing_deliver(struct briefing *briefing, int control, struct plan *plan, struct error *err);
/* Closes the descriptors, so that no later child has them. */
void briefing_free(struct briefing *briefing);

void briefing_add(struct briefing *briefing, enum config_kind kind, const char *text, int fd,
                  uint64_t number);
/* The rules, pinned hosts, proxy and link of POLICY. */
void briefing_add_network(struct briefing *briefing, const struct network_policy *policy);
/* Sends the items, and CONFIG_END. */
int briefing_send(const struct briefing *briefing, int control, struct error *err);

/* For secrets.c, which is the part of briefing_gather that reads the secrets. */
int briefing_add_secrets(struct briefing *briefing, const struct host *host,
                         const struct call_request *request, struct error *err);
int briefing_add_bytes(struct briefing *briefing, enum config_kind kind, const char *name, const char *bytes,
                       size_t length, struct error *err);
