/* Sends a connection that the policy allows straight to its host, or through one of the call's proxies. */
#include "sandbox/gateway/connection_state.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/clock.h"

enum {
    SILENCE_US = 2000000, /* after which the client is taken to wait for the server, as in SMTP */
    PAUSE_LIMIT_MS = 250,
    CANCEL_US = 500000 /* a tool that leaves sooner has cancelled its request, and not waited in vain */
};

/* Outside, only a client of HTTP obeys http_proxy and https_proxy, so the protocol chooses the proxy. */
static enum client_protocol protocol_of_port(uint16_t port)
{
    /* FTP, ssh, mail, LDAP, git, databases and queues. Some start with TLS, and in some the server begins. */
    static const uint16_t others[] = {21,   22,   25,   110,  143,  389,  465,  587,  636,  993,  995,
                                      1433, 3306, 4222, 5432, 5671, 5672, 6379, 8883, 9092, 9418, 27017};
    for (size_t i = 0; i < COUNT(others); i++)
        if (others[i] == port)
            return CLIENT_OTHER;
    return port == 443 ? CLIENT_TLS : CLIENT_UNKNOWN;
}

/* ENDED: the client will send no more. */
static enum client_protocol protocol_of_bytes(const uint8_t *bytes, size_t length, bool ended, bool is_late)
{
    char host[HOST_SIZE];
    if (length && bytes[0] == TLS_HANDSHAKE_RECORD)
        return CLIENT_TLS;
    enum sniff_result sniffed =
        length ? sniffed_host_read_http(host, (const char *)bytes, length) : SNIFFED_UNSURE;
    if (sniffed == SNIFFED_UNSURE)
        return ended || is_late ? CLIENT_OTHER : CLIENT_UNKNOWN;
    if (sniffed == SNIFFED_INCOMPLETE && !ended)
        return CLIENT_UNKNOWN;
    if (proxied_http_fits(bytes, length))
        return CLIENT_HTTP;
    struct request_line line;
    bool is_request =
        request_line_take(&line, &(struct span){(const char *)bytes, length}) != REQUEST_LINE_NONE;
    return is_request ? CLIENT_OTHER_HTTP : CLIENT_OTHER;
}

static void on_sniff(int fd, short events, void *owner);

/* A socket with bytes unread stays readable, so a timer waits for the rest. */
static void await_bytes(struct connection *connection, bool has_bytes)
{
    struct route *route = &connection->route;
    event_assign(&route->sniff, connection->all->relays.base, connection->client, has_bytes ? 0 : EV_READ,
                 on_sniff, connection);
    route->pause_ms = MIN(2 * route->pause_ms + 1, PAUSE_LIMIT_MS);
    if (has_bytes || route->deadline_us)
        events_add_for(&route->sniff, route->pause_ms);
    else
        event_add(&route->sniff, NULL);
}

static void on_sniff(int fd, short events, void *owner)
{
    (void)events;
    struct connection *connection = owner;
    struct route *route = &connection->route;
    AUTO_FREE uint8_t *bytes = memory_alloc_raw(SNIFF_LIMIT);
    /* Before the bytes, which are then all that there will be. */
    bool ended = poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
    ssize_t count = recv(fd, bytes, SNIFF_LIMIT, MSG_PEEK), length = MAX(count, 0);
    bool is_late = route->deadline_us && clock_now_us() > route->deadline_us;
    route->protocol = protocol_of_bytes(bytes, (size_t)length, ended || length == SNIFF_LIMIT, is_late);
    if (route->protocol == CLIENT_UNKNOWN)
        await_bytes(connection, length > 0);
    else
        connection_dial_resolved(connection);
}

void route_note_client(struct connection *connection)
{
    struct route *route = &connection->route;
    if (!route->needs_client || connection->client < 0)
        return;
    route->needs_client = false;
    /* At these, a browser connects long before it has a request. */
    if (connection->port != 80 && connection->port != 8080 && connection->port != 8443)
        route->deadline_us = clock_now_us() + SILENCE_US;
    await_bytes(connection, false);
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
        route->protocol = protocol_of_port(connection->port);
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
        proxy_report(route->proxy, &connection->account->reporter, connection->host, connection->port,
                     route->http.failure);
        failures_add_late(&connection->account->failures, connection->host, connection->port,
                          proxy_describe(cause, route->proxy, route->http.failure));
    }
    /* That is also how a proxy says that it could not connect. */
    if (was_awaited && route->http.is_server_error)
        failures_add_late(
            &connection->account->failures, connection->host, connection->port,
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
        clock_now_us() - connection->started_us > CANCEL_US)
        failures_add_refused(
            &connection->account->failures, connection->host, connection->port,
            proxy_describe(cause, route->proxy,
                           "had not answered, or passed on a response, when the tool gave up"));
    if (event_initialized(&route->sniff))
        event_del(&route->sniff);
    buffer_free(&route->http.replacement);
}
