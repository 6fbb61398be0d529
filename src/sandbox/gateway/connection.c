/* One TCP connection through the gateway: checked, resolved, dialled, filtered, relayed and reported. */
#include "sandbox/gateway/connection_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

enum {
    FIRST_BYTE_MS = 250
};

struct connection *connection_create(struct connections *all, uint32_t call, enum destination kind,
                                     const char *host, uint16_t port)
{
    struct connection *connection = memory_alloc(sizeof *connection);
    *connection = (struct connection){
        .all = all, .kind = kind, .port = port, .started_us = clock_now_us(), .client = -1, .server = -1};
    connection->tool_started_us = connection->started_us;
    connection->account = accounts_use(&all->accounts, call);
    snprintf(connection->host, sizeof connection->host, "%s", host);
    host_with_port(connection->record.target, host, port);
    LIST_INSERT_HEAD(&all->open, connection, link);
    all->count++;
    all->unaccepted++;
    return connection;
}

void connection_finish(struct connection *connection)
{
    struct connections *all = connection->all;
    pending_approval_cancel(&connection->approval);
    lookups_cancel(all->lookups, &connection->lookup);
    route_finish(connection);
    dial_free(connection->dial);
    if (event_initialized(&connection->first_byte))
        event_del(&connection->first_byte);
    if (connection->uplink) {
        connection->uplink->connection = NULL;
        connection->uplink->was_reset =
            !connection->relay || !relay_progress(connection->relay).has_passed_fin;
    }
    if (connection->relay)
        connection->record.traffic = relay_close(connection->relay);
    else if (connection->client_state == CLIENT_PRESENT)
        tcp_reset(connection->client);
    else if (connection->client_state == CLIENT_CONNECTING)
        syn_refuse(&connection->syn, connection->connect_error);
    fd_close(&connection->server);
    if (!connection->refused)
        reporter_send(&connection->account->reporter,
                      &(struct gateway_report){.kind = REPORT_CONNECTION, .connection = connection->record});
    account_release(connection->account);
    LIST_REMOVE(connection, link);
    all->count--;
    all->closed -= connection->delivery.tool_closed;
    all->unaccepted -= connection->client_state != CLIENT_PRESENT;
    free(connection);
}

static void on_rejected(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    delivery_note_rejected(owner);
    connection_finish(owner);
}

/* An immediate reset would race with the tool's connect(2), so it waits briefly for the first byte. */
void connection_reject(struct connection *connection)
{
    connection->is_over = true;
    bool is_present = connection->client_state == CLIENT_PRESENT;
    /* After a no, the tool may be waiting for the server to speak. */
    if (connection->client_state == CLIENT_CONNECTING || (is_present && connection->was_denied)) {
        connection_finish(connection);
    } else if (is_present) {
        event_assign(&connection->first_byte, connection->all->relays.base, connection->client, EV_READ,
                     on_rejected, connection);
        events_add_for(&connection->first_byte, FIRST_BYTE_MS);
    }
}

void connection_note_failure(struct connection *connection, const char *cause)
{
    struct failures *failures = &connection->account->failures;
    /* In a session, a port at which nothing listens is no call's concern. */
    if (connection->kind == TO_JAIL && connection->all->accounts.of_session)
        connection->refused = true;
    else if (connection->kind == TO_JAIL)
        failures_add_published(failures, connection->port, cause);
    else if (connection->client_state == CLIENT_CONNECTING)
        failures_add_refused(failures, connection->host, connection->port, cause);
    else
        failures_add_late(failures, connection->host, connection->port, cause);
}

static void refuse(struct connection *connection, enum network_verdict verdict, const char *detail)
{
    reporter_refused(&connection->account->reporter, refusal_cause_of(verdict), connection->host,
                     connection->port, detail);
    connection->refused = true;
    connection_reject(connection);
}

static void on_answer(void *owner, bool allow)
{
    struct connection *connection = owner;
    connection->approved = allow;
    connection->refused = connection->was_denied = !allow;
    if (allow)
        connection_open_outgoing(connection);
    else
        connection_reject(connection);
}

/* A connection is asked about only once: after a yes, NETWORK_ASK counts as allowed. */
static enum network_verdict with_answer(const struct connection *connection, enum network_verdict verdict)
{
    return verdict == NETWORK_ASK && connection->approved ? NETWORK_ALLOWED : verdict;
}

static void ask_or_refuse(struct connection *connection, enum network_verdict verdict, const char *detail)
{
    if (verdict != NETWORK_ASK) {
        refuse(connection, verdict, detail);
        return;
    }
    /* A person takes longer to answer than a client waits to connect. */
    connection_accept_syn(connection);
    pending_approval_start(&connection->approval, &connection->all->approvals, &connection->account->reporter,
                           "connect", connection->record.target, "network.ask", on_answer, connection);
}

/*
 * Many hosts share one address, so a connection to a name is for that name alone. A rule that allows an
 * address allows whatever is served there, but for the names in `deny` and `ask`.
 */
static bool may_name(const struct connection *connection, const char *named)
{
    struct address address;
    enum network_verdict verdict = NETWORK_ALLOWED;
    if (!address_parse(&address, named))
        verdict =
            with_answer(connection, network_check_name(connection->all->policy, named, connection->port));
    bool denied = verdict == NETWORK_DENIED;
    if (!denied && verdict != NETWORK_ASK &&
        (connection->kind == TO_ADDRESS || strcmp(named, connection->host) == 0))
        return true;
    reporter_refused(&connection->account->reporter, denied ? REFUSAL_DENIED : REFUSAL_OTHER_HOST, named,
                     connection->port, denied ? "" : connection->host);
    return false;
}

static bool on_sniffed_host(void *owner, const char *named, const uint8_t *bytes, size_t length)
{
    const struct connection *connection = owner;
    struct inspector *inspector = connection->all->inspector;
    if (!may_name(connection, named))
        return false;
    return !inspector || connection->inspected ||
           inspector->filter(inspector, &connection->account->reporter, named, connection->port, bytes,
                             length);
}

static void on_unreadable(void *owner)
{
    const struct connection *connection = owner;
    reporter_refused(&connection->account->reporter, REFUSAL_UNREADABLE, connection->host, connection->port,
                     "");
}

static struct filter_result filter(void *owner, const uint8_t *bytes, size_t length, bool ended)
{
    return host_filter_read(&((struct connection *)owner)->filter, bytes, length, ended);
}

static bool has_a_name(const struct network_rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].name)
            return true;
    return false;
}

static bool needs_filter(const struct connection *connection)
{
    const struct network_policy *policy = connection->all->policy;
    if (connection->kind == TO_ADDRESS)
        return connection->all->inspector || has_a_name(&policy->deny) || has_a_name(&policy->ask);
    return connection->kind == TO_NAME;
}

void connection_start_relay(struct connection *connection)
{
    route_note_client(connection);
    if (connection->client < 0 || connection->server < 0)
        return;
    connection->filter =
        (struct host_filter){.allows = on_sniffed_host, .unreadable = on_unreadable, .owner = connection};
    struct relay_hooks hooks = {.filter = needs_filter(connection) ? filter : NULL,
                                .remote_ended = delivery_on_remote_end,
                                .check_jail = delivery_check_tool,
                                .ended = delivery_on_end,
                                .reporter = &connection->account->reporter,
                                .host = connection->host,
                                .port = connection->port,
                                .owner = connection};
    route_set_hooks(connection, &hooks);
    struct relay_pool *pool = &connection->all->relays;
    int client = fd_take(&connection->client), server = fd_take(&connection->server);
    if (connection->kind == TO_JAIL)
        connection->relay = relay_start(pool, server, client, &hooks);
    else
        connection->relay = relay_start(pool, client, server, &hooks);
    if (connection->client_reset)
        relay_expect_reset(connection->relay);
}

static void on_dialled(void *owner, const struct dial_result *result)
{
    struct connection *connection = owner;
    struct failures *failures = &connection->account->failures;
    connection->dial = NULL;
    if (result->fd < 0) {
        connection_note_failure(connection, result->cause);
        connection->connect_error = result->code;
        connection_reject(connection);
        return;
    }
    connection->server = result->fd;
    if (connection->kind == TO_JAIL) {
        connection->socket.local = (struct endpoint){result->address, connection->port};
        tool_socket_find_remote(&connection->socket, result->fd);
        failures_add_published(failures, connection->port, NULL);
    } else {
        address_format(connection->record.address, result->address);
        failures_note_success(failures, connection->host, connection->port);
    }
    connection_accept_syn(connection);
    connection_start_relay(connection);
}

/* At once, without waiting for the client's bytes: in ssh, SMTP and MySQL the server speaks first. */
static void dial(struct connection *connection, struct dial_request *request)
{
    request->port = connection->port;
    request->helpers = connection->all->helpers;
    request->reporter = &connection->account->reporter;
    request->done = on_dialled;
    request->owner = connection;
    connection->dial = dial_start(connection->all->relays.base, request);
}

/* Only addresses that pass here are dialled, and nothing is looked up again: rebinding gains nothing. */
static void on_resolved(void *owner, const struct resolver_reply *reply)
{
    struct connection *connection = owner;
    const struct network_policy *policy = connection->all->policy;
    connection->resolved = *reply;
    struct dial_request request = {0};
    enum network_verdict first_refusal = NETWORK_ALLOWED;
    char refused_address[ADDRESS_TEXT_SIZE];
    enum scope scope = SCOPE_PUBLIC;
    for (const struct resolved_address *item = reply->items; item < reply->items + reply->count; item++) {
        struct endpoint to = {item->address, connection->port};
        enum network_verdict verdict = connection->kind == TO_NAME
                                           ? network_check_resolved(policy, connection->host, to, item->own)
                                           : network_check_address(policy, to, item->own);
        verdict = with_answer(connection, verdict);
        if (verdict == NETWORK_ALLOWED) {
            request.addresses[request.count++] = item->address;
            if (scope != SCOPE_LOCAL && proxy_scope_of(*item) != SCOPE_PUBLIC)
                scope = proxy_scope_of(*item);
        } else if (first_refusal == NETWORK_ALLOWED || verdict == NETWORK_ASK) {
            first_refusal = verdict;
            address_format(refused_address, item->address);
        }
    }
    if ((request.count || first_refusal == NETWORK_ALLOWED) && !route_choose(connection, &request, scope))
        return;
    /* A proxy resolves the name again, and might pick any of its addresses. */
    if ((request.count == 0 || request.proxy) && first_refusal != NETWORK_ALLOWED)
        ask_or_refuse(connection, first_refusal, connection->kind == TO_NAME ? refused_address : "");
    else
        dial(connection, &request);
}

void connection_dial_resolved(struct connection *connection)
{
    on_resolved(connection, &connection->resolved);
}

/* An approval is for the addresses that caused the question, so the name is not resolved again. */
static void look_up(struct connection *connection)
{
    if (connection->resolved.count) {
        connection_dial_resolved(connection);
        return;
    }
    connection->lookup = (struct lookup){.host = connection->host, .done = on_resolved, .owner = connection};
    lookups_add(connection->all->lookups, &connection->lookup);
}

static void open_name(struct connection *connection)
{
    enum network_verdict verdict = with_answer(
        connection, network_check_name(connection->all->policy, connection->host, connection->port));
    const struct address *pinned = network_pinned(connection->all->policy, connection->host);
    /* The question comes before the lookup, since a name can carry data out. */
    if (verdict != NETWORK_ALLOWED)
        ask_or_refuse(connection, verdict, "");
    else if (pinned)
        on_resolved(connection, &(struct resolver_reply){.count = 1, .items = {{.address = *pinned}}});
    else
        look_up(connection);
}

enum network_verdict connections_evaluate(const struct connections *connections, struct endpoint to)
{
    const char *name = names_find(connections->names, to.address);
    if (name)
        return network_check_name(connections->policy, name, to.port);
    /* A rule for the jail's own range lets names lead there. It does not open the stand-ins still unused. */
    bool unused = range_contains(NETWORK_OWN_RANGE, to.address);
    return unused ? NETWORK_UNLISTED : network_check_address(connections->policy, to, false);
}

static void open_address(struct connection *connection, struct endpoint to)
{
    const struct network_policy *policy = connection->all->policy;
    enum network_verdict verdict = connections_evaluate(connection->all, to);
    if (verdict != NETWORK_ALLOWED && verdict != NETWORK_ASK) {
        refuse(connection, verdict, "");
        return;
    }
    /* Where the verdict turns on whether the address is the host's own, only the resolver can tell. */
    if (network_check_address(policy, to, true) != verdict) {
        look_up(connection);
        return;
    }
    struct resolver_reply known = {.count = 1, .items = {{.address = to.address}}};
    /* The rule stands for a server on either address. */
    if (address_is_loopback(to.address) && network_allows_localhost(policy, to.port))
        known.items[known.count++].address =
            address_family(to.address) == AF_INET ? ADDRESS_LOOPBACK_IPV6 : ADDRESS_LOOPBACK_IPV4;
    on_resolved(connection, &known);
}

void connection_open_outgoing(struct connection *connection)
{
    struct endpoint to = {.port = connection->port};
    if (connection->kind == TO_ADDRESS && address_parse(&to.address, connection->host))
        open_address(connection, to);
    else
        open_name(connection);
}

void connection_open_published(struct connection *connection)
{
    dial(connection, &(struct dial_request){.addresses = {ADDRESS_LOOPBACK_IPV4, ADDRESS_LOOPBACK_IPV6},
                                            .count = 2,
                                            .in_jail = true});
}
