/* The call's proxies, from `network.proxy` or the caller's variables, and which one a connection takes. */
#include "sandbox/gateway/proxy.h"

#include <stdio.h>
#include <string.h>

#include "lib/policy/network_plan.h"

enum scope proxy_scope_of(struct resolved_address resolved)
{
    const struct range local[] = {{ADDRESS_IPV4(169, 254, 0, 0), ADDRESS_IPV4_OFFSET + 16},
                                  {{{0xfe, 0x80}}, 10},
                                  NETWORK_OWN_RANGE /* where a VPN on this host puts names */};
    struct address address = address_unwrap(resolved.address);
    bool is_local = resolved.own || address_is_loopback(address);
    for (size_t i = 0; i < COUNT(local); i++)
        is_local |= range_contains(local[i], address);
    if (is_local)
        return SCOPE_LOCAL;
    return address_reserved_bits(resolved.address) ? SCOPE_PRIVATE : SCOPE_PUBLIC;
}

static bool is_at(const struct proxy_server *server, const char *host, uint16_t port)
{
    return server->at.host && server->at.port == port && strcmp(server->at.host, host) == 0;
}

/* A policy is stored and printed, so it holds no password. A variable for the same proxy may. */
static struct proxy_server server_of(const struct network_proxy *policy,
                                     const struct proxy_settings *settings)
{
    struct proxy_server server = {.protocol = PROXY_HTTP, .at = *policy};
    for (size_t use = 0; use < PROXY_USES; use++) {
        const struct proxy_server *given = &settings->servers[use];
        if (given->user && given->protocol == PROXY_HTTP && is_at(given, policy->host, policy->port)) {
            server.user = given->user;
            server.password = given->password;
        }
    }
    return server;
}

void proxies_init(struct proxies *out, const struct network_proxy *policy,
                  const struct proxy_settings *settings)
{
    *out = (struct proxies){0};
    if (policy->host) {
        out->items[0] = (struct proxy){.server = server_of(policy, settings)};
        return;
    }
    out->settings = settings;
    for (size_t use = 0; use < PROXY_USES; use++)
        out->items[use] = (struct proxy){.server = settings->servers[use]};
}

struct port_list proxies_ports(const struct proxies *proxies, struct arena *arena)
{
    struct port_list ports = {0};
    for (size_t use = 0; use < PROXY_USES; use++)
        if (proxies->items[use].server.at.host)
            LIST_ADD(arena, &ports, proxies->items[use].server.at.port);
    return ports;
}

bool proxies_apply(const struct proxies *proxies, const char *host, uint16_t port, enum scope scope)
{
    if (!proxies->settings)
        return scope == SCOPE_PUBLIC;
    bool has_one = false;
    for (size_t use = 0; use < PROXY_USES; use++) {
        /* A tool that is given the variables, and is allowed the proxy, speaks to it by itself. */
        if (is_at(&proxies->items[use].server, host, port))
            return false;
        has_one |= proxies->items[use].server.variable != NULL;
    }
    return has_one && scope != SCOPE_LOCAL && !proxy_settings_except(proxies->settings, host, port);
}

struct proxy *proxies_choose(struct proxies *proxies, enum client_protocol protocol)
{
    if (!proxies->settings)
        return &proxies->items[0];
    enum proxy_use use = PROXY_FOR_HTTP;
    if (protocol == CLIENT_TLS)
        use = PROXY_FOR_TLS;
    else if (protocol == CLIENT_OTHER)
        use = PROXY_FOR_OTHER;
    return proxies->items[use].server.variable ? &proxies->items[use] : NULL;
}

static const char *after_the_proxy(char out[HOST_SIZE], const struct proxy *proxy, const char *why)
{
    if (!proxy->server.variable)
        return why;
    snprintf(out, HOST_SIZE, "in $%s %s", proxy->server.variable,
             proxy->server.error ? proxy->server.error : why);
    return out;
}

const char *proxy_describe(char out[FAILURE_CAUSE_SIZE], const struct proxy *proxy, const char *why)
{
    char detail[HOST_SIZE];
    snprintf(out, FAILURE_CAUSE_SIZE, "the proxy %s", after_the_proxy(detail, proxy, why));
    return out;
}

void proxy_report(const struct proxy *proxy, struct reporter *reporter, const char *host, uint16_t port,
                  const char *why)
{
    char detail[HOST_SIZE];
    reporter_refused(reporter, REFUSAL_PROXY, host, port, after_the_proxy(detail, proxy, why));
}
