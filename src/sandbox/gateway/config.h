/* The gateway's configuration, as it has received it from the supervisor. */
#pragma once

#include "lib/policy/network_plan.h"
#include "sandbox/gateway/inspector.h"
#include "sandbox/gateway/protocol.h"
#include "sandbox/gateway/proxy_settings.h"

#define SERVER_CONFIG_EMPTY                                                                                  \
    ((struct server_config){.dns = -1, .init_socket = -1, .names = -1, .diag = -1, .connector = -1})

struct gateway_listener {
    int fd;
    uint16_t published; /* the jail's port that this listener on the host stands for; 0 for one in the jail */
};

/* It lasts as long as the process, so nothing frees it. */
struct server_config {
    struct arena arena;
    struct network_policy policy;
    struct network_policy reachable; /* with the mocked hosts, whose names exist in the jail */
    struct inspector *inspector;     /* or NULL */
    struct network_plan plan;
    struct proxy_settings proxy_settings;
    LIST(struct gateway_listener) listeners;
    LIST(int) raw_sockets;
    LIST(struct config_item) inspector_files;
    struct network_rule_list added_rules;
    size_t rules_applied;                         /* of those */
    int dns, init_socket, names, diag, connector; /* all but the first may be -1 */
};

/* Adds the items up to CONFIG_END: the inspector's files, or else the policy and the sockets. */
int server_config_receive(struct server_config *config, int control, bool for_inspector, struct error *err);
/* Once all have been received. */
int server_config_build_plan(struct server_config *config, struct error *err);
/* Adds one item of a session's, after that. MESSAGE came with FD, or with -1. */
int server_config_extend(struct server_config *config, const struct config_message *message, size_t length,
                         int fd, struct error *err);
/* Puts the added rules into the policy and the plan. */
int server_config_apply_added(struct server_config *config, struct error *err);
