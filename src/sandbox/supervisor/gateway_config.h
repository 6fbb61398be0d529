/* Gathers the gateway's configuration from the policy and the host, and sends it. See gateway/protocol.h. */
#pragma once

#include "sandbox/gateway/protocol.h"
#include "sandbox/plan/ca_bundle.h"
#include "sandbox/plan/host.h"
#include "sandbox/plan/plan.h"
#include "sandbox/supervisor/call.h"
#include "sandbox/supervisor/secret_traces.h"

#define GATEWAY_CONFIG_EMPTY ((struct gateway_config){.proxy_variables = -1})
#define AUTO_GATEWAY_CONFIG __attribute__((cleanup(gateway_config_free)))

struct gateway_config {
    struct arena arena;
    struct config_item *items;
    size_t count;
    struct string_list own_files, secret_files; /* for the plan, with the request's; as are the stand-ins */
    struct variable_list stand_ins;
    struct secret_traces traces; /* only for a session */
    int proxy_variables;         /* or -1; for either gateway, with the policy and the sockets */
};

/* Leaves OUT with no items if the plain gateway will do. Replaces the secrets in our own environment. */
int gateway_config_gather(struct gateway_config *out, const struct call_request *request, struct error *err);
/* Sends the files to the gateway on CONTROL, and gives PLAN the certificates that it answers with. */
int gateway_config_deliver(struct gateway_config *config, int control, struct plan *plan, struct error *err);
/* Closes the descriptors, so that no later child has them. */
void gateway_config_free(struct gateway_config *config);

void gateway_config_add(struct gateway_config *config, enum config_kind kind, const char *text, int fd,
                        uint64_t number);
/* The rules, pinned hosts, proxy and link of POLICY. */
void gateway_config_add_network(struct gateway_config *config, const struct network_policy *policy);
/* Sets errno. */
int gateway_config_send_item(const struct config_item *item, int control);
/* Sends the items, and CONFIG_END. */
int gateway_config_send(const struct gateway_config *config, int control, struct error *err);

/* For secrets.c, which is the part of gateway_config_gather that reads the secrets. */
int gateway_config_add_secrets(struct gateway_config *config, const struct host *host,
                               const struct call_request *request, struct error *err);
int gateway_config_add_bytes(struct gateway_config *config, enum config_kind kind, const char *name,
                             const char *bytes, size_t length, struct error *err);
