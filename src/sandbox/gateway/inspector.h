/*
 * The gateway's interface to the code that inspects HTTP and TLS. That code, in http/, is linked only into
 * tooljail-gateway-http, so that no other call waits for its libraries to load.
 */
#pragma once

#include "lib/policy/network.h"
#include "sandbox/gateway/tcp.h"

struct connections;
struct reporter;
struct server_config;

struct inspector {
    const struct network_policy *policy; /* with `http` and `mocks` */
    bool offline; /* it replays, and so takes every connection that the policy allows */
    /* Whether TO, which stands for HOST, may be looked up and dialled before any request is checked. */
    bool (*may_dial)(struct inspector *self, struct connections *connections, struct endpoint to,
                     const char *host);
    /* Whether it takes over FD, on which the tool has connected to HOST. */
    bool (*take)(struct inspector *self, struct connections *connections, int fd,
                 const struct tool_socket *socket, const char *host);
    /* Whether a connection that it has not taken may carry BYTES, a hello or a head that names HOST. */
    bool (*filter)(struct inspector *self, struct reporter *reporter, const char *host, uint16_t port,
                   const uint8_t *bytes, size_t length);
    /* As connections_sweep and connections_close, for those that it has taken. */
    void (*sweep)(struct inspector *self);
    void (*close)(struct inspector *self);
};

/* Sets CONFIG's `inspector` up from its `inspector_files`, and closes those. NULL in tooljail-gateway. */
extern int (*const inspector_create)(struct server_config *config, struct error *err);
