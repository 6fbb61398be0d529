/* The call's proxies, from `network.proxy` or the caller's variables, and which one a connection takes. */
#pragma once

#include "sandbox/gateway/proxy_settings.h"
#include "sandbox/gateway/reporter.h"
#include "sandbox/gateway/resolver.h"

enum client_protocol {
    CLIENT_UNKNOWN,
    CLIENT_HTTP,       /* a request that proxied_http can pass on */
    CLIENT_OTHER_HTTP, /* such as a WebSocket's */
    CLIENT_TLS,
    CLIENT_OTHER
};

struct proxy {
    struct proxy_server server;
    struct resolver_reply found; /* with no items until a lookup has succeeded */
};

struct proxies {
    struct proxy items[PROXY_USES];
    const struct proxy_settings *settings; /* NULL where the policy decides, by the first item alone */
};

/* Where a destination is, by the most local of its addresses that the policy allows. */
enum scope {
    SCOPE_PUBLIC, /* or unknown */
    SCOPE_PRIVATE,
    SCOPE_LOCAL /* to a proxy, its address would mean another host */
};

enum scope proxy_scope_of(struct resolved_address resolved);

/* SETTINGS must outlive OUT. */
void proxies_init(struct proxies *out, const struct network_proxy *policy,
                  const struct proxy_settings *settings);
/* The ports at which they are dialled. */
struct port_list proxies_ports(const struct proxies *proxies, struct arena *arena);
/* Whether a connection to HOST takes a proxy for any protocol. */
bool proxies_apply(const struct proxies *proxies, const char *host, uint16_t port, enum scope scope);
/* The one for PROTOCOL, or NULL. PROTOCOL may be CLIENT_UNKNOWN only where the policy decides. */
struct proxy *proxies_choose(struct proxies *proxies, enum client_protocol protocol);

/* Puts "the proxy" and WHY into words, with the variable that names it. Returns OUT. */
const char *proxy_describe(char out[FAILURE_CAUSE_SIZE], const struct proxy *proxy, const char *why);
/* Logs that the proxy gave no way to HOST. */
void proxy_report(const struct proxy *proxy, struct reporter *reporter, const char *host, uint16_t port,
                  const char *why);
