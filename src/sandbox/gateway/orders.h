/* The gateway's orders: the policy and the sockets, as the supervisor sends them at the start. */
#pragma once

#include "lib/policy/network_plan.h"
#include "sandbox/gateway/inspector.h"
#include "sandbox/gateway/protocol.h"
#include "sandbox/gateway/proxy_settings.h"

struct listener {
    int fd;
    uint16_t published; /* the jail's port that this listener on the host stands for; 0 for one in the jail */
};

/* It lasts as long as the process, so nothing frees it. */
struct orders {
    struct arena arena;
    struct network_policy policy;
    struct network_policy reachable; /* with the mocked hosts, whose names exist in the jail */
    struct inspector *inspector;     /* or NULL */
    struct network_plan plan;
    struct proxy_settings proxy_settings;
    struct {
        struct listener *items;
        size_t count;
    } listeners;
    struct {
        int *items;
        size_t count;
    } raw_sockets;
    int dns, service, names, diag; /* all but the first may be -1 */
};

int orders_receive(struct orders *out, struct inspector *inspector, int control, struct error *err);
