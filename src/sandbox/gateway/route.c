/* Sends a connection that the policy allows straight to its host, or through one of the call's proxies. */
#include "sandbox/gateway/connection_state.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/clock.h"

enum {
    IDLE_TIMEOUT_US = 500000 /* a tool that leaves sooner has cancelled its request, and not waited in vain */
};

static void on_sniffed(void *owner, enum client_protocol protocol)
{
    struct connection *connection = owner;
    connection->route.protocol = protocol;
    connection_dial_resolved(connection);
}

void route_note_client(struct connection *connection)
{
    struct route *route = &connection->route;
    if (route->needs_client && connection->client >= 0) {
        route->needs_client = false;
        sniff_start(&route->sniff, connection->all->relays.base, connection->client, connection->port,
                    on_sniffed, connection);
    }
}

static void on_proxy_found(void *owner, const struct resolver_reply *reply)
{
    struct connection *connection = owner;
    if (reply->count)
        connection->route.proxy->found = *reply;
    connection->route.has_resolved = true;
    connection_dial_resolved(connection);
}

/* A pinned name is asked for by its address, of which the proxy knows nothing. */
static void use_proxy(struct connection *connection, struct dial_request *request, bool is_pinned)
{
    struct route *route = &connection->route;
    enum proxy_protocol protocol = route->proxy->server.protocol;
    request->proxy = route->proxy;
    request->is_tunnel = is_pinned || protocol != PROXY_HTTP || route->protocol != CLIENT_HTTP;
    if (request->count && (is_pinned || protocol == PROXY_SOCKS5))
        address_format(request->host, request->addresses[0]);
    else
        memcpy(request->host, connection->host, sizeof request->host);
    route->rewrites = !request->is_tunnel;
}

bool route_choose(struct connection *connection, struct dial_request *request, enum scope scope)
{
    struct route *route = &connection->route;
    struct proxies *proxies = connection->all->proxies;
    bool is_pinned = network_pinned(connection->all->policy, connection->host) != NULL;
    if ((is_pinned && scope != SCOPE_PUBLIC) ||
        !proxies_apply(proxies, connection->host, connection->port, scope))
        return true;
    if (route->protocol == CLIENT_UNKNOWN)
        route->protocol = sniff_port(connection->port);
    if (route->protocol == CLIENT_UNKNOWN && proxies->settings) {
        route->needs_client = true;
        connection_accept_syn(connection);
        route_note_client(connection);
        return false;
    }
    route->proxy = proxies_choose(proxies, route->protocol);
    if (!route->proxy)
        return true;
    const char *name = route->proxy->server.at.host;
    if (name && !route->proxy->found.count && !route->has_resolved) {
        connection->lookup =
            (struct lookup){.host = name, .done = on_proxy_found, .owner = connection, .searches = true};
        lookups_add(connection->all->lookups, &connection->lookup);
        return false;
    }
    use_proxy(connection, request, is_pinned);
    return true;
}

static struct filter_result filter_request(void *owner, const uint8_t *bytes, size_t length, bool ended)
{
    return proxied_http_request(&((struct connection *)owner)->route.http, bytes, length, ended);
}

static struct filter_result filter_response(void *owner, const uint8_t *bytes, size_t length, bool ended)
{
    struct connection *connection = owner;
    struct route *route = &connection->route;
    bool was_awaited = route_awaits_answer(connection);
    struct filter_result result = proxied_http_response(&route->http, bytes, length, ended);
    char cause[FAILURE_CAUSE_SIZE];
    if (result.refused) {
        proxy_report(route->proxy, connection->host, connection->port, route->http.failure);
        failures_add_late(&connection->all->failures, connection->host, connection->port,
                          proxy_describe(cause, route->proxy, route->http.failure));
    }
    /* That is also how a proxy says that it could not connect. */
    if (was_awaited && route->http.is_server_error)
        failures_add_late(
            &connection->all->failures, connection->host, connection->port,
            proxy_describe(cause, route->proxy, "gave a server's error, after the tool had finished"));
    return result;
}

bool route_awaits_answer(const struct connection *connection)
{
    const struct proxied_http *http = &connection->route.http;
    return http->asked && http->tool_ended && connection->filter.state == FILTER_DONE && !http->answered &&
           !http->failure;
}

/* A proxy takes a FIN for a cancellation, and drops the request. */
static bool holds_fin(void *connection)
{
    return route_awaits_answer(connection);
}

void route_set_hooks(struct connection *connection, struct relay_hooks *hooks)
{
    struct route *route = &connection->route;
    if (!route->rewrites)
        return;
    route->http = (struct proxied_http){.server = &route->proxy->server,
                                        .filter = &connection->filter,
                                        .host = connection->host,
                                        .port = connection->port};
    hooks->filter = filter_request;
    hooks->filter_inward = filter_response;
    hooks->holds_fin = holds_fin;
}

const char *route_explain_timeout(char out[FAILURE_CAUSE_SIZE], const struct connection *connection)
{
    static const char silence[] = "had not answered when the tool gave up";
    if (connection->route.proxy)
        return proxy_describe(out, connection->route.proxy, silence);
    snprintf(out, FAILURE_CAUSE_SIZE, "it %s", silence);
    return out;
}

void route_finish(struct connection *connection)
{
    struct route *route = &connection->route;
    const struct proxied_http *http = &route->http;
    char cause[FAILURE_CAUSE_SIZE];
    if (http->asked && !http->answered && !http->failure &&
        clock_now_us() - connection->started_us > IDLE_TIMEOUT_US)
        failures_add_refused(
            &connection->all->failures, connection->host, connection->port,
            proxy_describe(cause, route->proxy,
                           "had not answered, or passed on a response, when the tool gave up"));
    sniff_cancel(&route->sniff);
    buffer_free(&route->http.replacement);
}
