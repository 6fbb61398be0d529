/* One TCP connection through the gateway: judged, resolved, dialled, screened, relayed and reported. */
#include "gateway/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fd.h"
#include "gateway/dial.h"
#include "gateway/screen.h"

enum destination {
    TO_NAME,
    TO_ADDRESS,
    TO_JAIL
};

struct connection {
    LIST_ENTRY(connection) link;
    struct connections *all;
    enum destination kind;
    char host[HOST_SIZE]; /* this one value is judged, looked up, and compared with the client's claim */
    uint16_t port;
    int client; /* until the relay has it */
    bool refused, approved;
    bool inspected; /* its client is the inspector, not the tool */
    struct hold hold;
    struct lookup lookup;
    struct resolver_reply resolved; /* with no items until the one lookup has been made */
    struct dial *dial;
    struct relay *relay;
    struct screen screen;
    struct connection_record record;
};

static struct connection *create(struct connections *all, int client, enum destination kind, const char *host,
                                 uint16_t port)
{
    struct connection *connection = memory_alloc(sizeof *connection);
    *connection = (struct connection){.all = all, .kind = kind, .port = port, .client = client};
    snprintf(connection->host, sizeof connection->host, "%s", host);
    host_with_port(connection->record.target, host, port);
    LIST_INSERT_HEAD(&all->open, connection, link);
    all->count++;
    return connection;
}

static void finish(void *owner)
{
    struct connection *connection = owner;
    hold_cancel(&connection->hold);
    dial_free(connection->dial);
    if (connection->relay)
        connection->record.traffic = relay_close(connection->relay);
    else
        relay_reset(connection->client);
    if (!connection->refused)
        reporter_connection(connection->all->reporter, &connection->record);
    LIST_REMOVE(connection, link);
    connection->all->count--;
    free(connection);
}

static void refuse(struct connection *connection, enum network_verdict verdict, const char *detail)
{
    reporter_refused(connection->all->reporter, refusal_cause_of(verdict), connection->host, connection->port,
                     detail);
    connection->refused = true;
    finish(connection);
}

static void open_outgoing(struct connection *connection);

static void on_answer(void *owner, bool allow)
{
    struct connection *connection = owner;
    connection->approved = allow;
    connection->refused = !allow;
    if (allow)
        open_outgoing(connection);
    else
        finish(connection);
}

/* What a VERDICT comes to for this connection, which is asked about once. */
static enum network_verdict with_answer(const struct connection *connection, enum network_verdict verdict)
{
    return verdict == NETWORK_ASK && connection->approved ? NETWORK_ALLOWED : verdict;
}

static void ask_or_refuse(struct connection *connection, enum network_verdict verdict, const char *detail)
{
    if (verdict == NETWORK_ASK)
        hold_start(&connection->hold, &connection->all->holds, "connect", connection->record.target,
                   "network.ask", on_answer, connection);
    else
        refuse(connection, verdict, detail);
}

/*
 * Many hosts share one address, so a connection to a name is for that name alone. A rule that allows an
 * address allows whatever is served there, but for the names in `deny` and `ask`.
 */
static bool may_name(const struct connection *connection, const char *claimed)
{
    struct address address;
    enum network_verdict verdict =
        address_parse(&address, claimed)
            ? NETWORK_ALLOWED
            : with_answer(connection, network_judge_name(connection->all->policy, claimed, connection->port));
    bool denied = verdict == NETWORK_DENIED;
    if (!denied && verdict != NETWORK_ASK &&
        (connection->kind == TO_ADDRESS || strcmp(claimed, connection->host) == 0))
        return true;
    reporter_refused(connection->all->reporter, denied ? REFUSAL_DENIED : REFUSAL_OTHER_HOST, claimed,
                     connection->port, denied ? "" : connection->host);
    return false;
}

static bool on_claim(void *owner, const char *claimed, const uint8_t *bytes, size_t length)
{
    const struct connection *connection = owner;
    struct inspector *inspector = connection->all->inspector;
    if (!may_name(connection, claimed))
        return false;
    return !inspector || connection->inspected ||
           inspector->screen(inspector, connection->all, claimed, connection->port, bytes, length);
}

static void on_unreadable(void *owner)
{
    const struct connection *connection = owner;
    reporter_refused(connection->all->reporter, REFUSAL_UNREADABLE, connection->host, connection->port, "");
}

static struct screening screen(void *owner, const uint8_t *bytes, size_t length, bool ended)
{
    return screen_read(&((struct connection *)owner)->screen, bytes, length, ended);
}

static bool holds_a_name(const struct network_rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].name)
            return true;
    return false;
}

static bool needs_screening(const struct connection *connection)
{
    const struct network_policy *policy = connection->all->policy;
    if (connection->kind == TO_ADDRESS)
        return connection->all->inspector || holds_a_name(&policy->deny) || holds_a_name(&policy->ask);
    return connection->kind == TO_NAME;
}

static void on_dialled(void *owner, int fd, struct address address)
{
    struct connection *connection = owner;
    connection->dial = NULL;
    if (fd < 0) {
        finish(connection);
        return;
    }
    connection->screen =
        (struct screen){.allows = on_claim, .unreadable = on_unreadable, .owner = connection};
    struct relay_hooks hooks = {.screen = needs_screening(connection) ? screen : NULL,
                                .screen_limit = CLAIM_LIMIT,
                                .ended = finish,
                                .host = connection->host,
                                .port = connection->port,
                                .owner = connection};
    struct relay_pool *pool = &connection->all->relays;
    if (connection->kind == TO_JAIL) {
        connection->relay = relay_start(pool, fd, fd_take(&connection->client), &hooks);
    } else {
        address_format(connection->record.address, address);
        connection->relay = relay_start(pool, fd_take(&connection->client), fd, &hooks);
    }
    if (connection->all->draining)
        relay_drain(connection->relay);
}

/* At once, without waiting for the client's bytes: in ssh, SMTP and MySQL the server speaks first. */
static void dial(struct connection *connection, struct dial_request *request)
{
    request->port = connection->port;
    request->done = on_dialled;
    request->owner = connection;
    connection->dial = dial_start(connection->all->relays.base, request);
}

/* A pinned name is asked for by its address, of which the proxy knows nothing. */
static void route_by_proxy(struct connection *connection, struct dial_request *request)
{
    const struct address *pinned = network_pinned(connection->all->policy, connection->host);
    request->proxy = &connection->all->proxy;
    if (pinned)
        address_format(request->host, *pinned);
    else
        memcpy(request->host, connection->host, sizeof request->host);
}

/* Only addresses that pass here are dialled, and nothing is looked up again: rebinding gains nothing. */
static void on_resolved(void *owner, const struct resolver_reply *reply)
{
    struct connection *connection = owner;
    const struct network_policy *policy = connection->all->policy;
    connection->resolved = *reply;
    struct dial_request request = {.service = -1};
    enum network_verdict first_refusal = NETWORK_ALLOWED;
    char refused_address[ADDRESS_TEXT_SIZE];
    bool is_private = false; /* and so out of a proxy's reach */
    for (const struct resolved *item = reply->items; item < reply->items + reply->count; item++) {
        struct endpoint to = {item->address, connection->port};
        enum network_verdict verdict = connection->kind == TO_NAME
                                           ? network_judge_resolved(policy, connection->host, to, item->own)
                                           : network_judge_address(policy, to, item->own);
        verdict = with_answer(connection, verdict);
        if (verdict == NETWORK_ALLOWED) {
            request.addresses[request.count++] = item->address;
            is_private |= item->own || address_reserved_bits(item->address);
        } else if (first_refusal == NETWORK_ALLOWED || verdict == NETWORK_ASK) {
            first_refusal = verdict;
            address_format(refused_address, item->address);
        }
    }
    if (policy->proxy.host && !is_private)
        route_by_proxy(connection, &request);
    /* A proxy resolves the name again, and might pick any of its addresses. */
    if ((request.count == 0 || request.proxy) && first_refusal != NETWORK_ALLOWED)
        ask_or_refuse(connection, first_refusal, connection->kind == TO_NAME ? refused_address : "");
    else
        dial(connection, &request);
}

/* A yes is for the addresses that caused the question. */
static void look_up(struct connection *connection)
{
    if (connection->resolved.count) {
        on_resolved(connection, &connection->resolved);
        return;
    }
    connection->lookup = (struct lookup){.host = connection->host, .done = on_resolved, .owner = connection};
    lookups_add(connection->all->lookups, &connection->lookup);
}

static void open_name(struct connection *connection)
{
    enum network_verdict verdict = with_answer(
        connection, network_judge_name(connection->all->policy, connection->host, connection->port));
    const struct address *pinned = network_pinned(connection->all->policy, connection->host);
    /* The question comes before the lookup, since a name can carry data out. */
    if (verdict != NETWORK_ALLOWED)
        ask_or_refuse(connection, verdict, "");
    else if (pinned)
        on_resolved(connection, &(struct resolver_reply){.count = 1, .items = {{.address = *pinned}}});
    else
        look_up(connection);
}

enum network_verdict connections_judge(const struct connections *connections, struct endpoint to)
{
    const char *name = names_find(connections->names, to.address);
    if (name)
        return network_judge_name(connections->policy, name, to.port);
    /* A rule for the jail's own range lets names lead there. It does not open the stand-ins still unused. */
    bool unused = range_contains(NETWORK_OWN_RANGE, to.address);
    return unused ? NETWORK_UNLISTED : network_judge_address(connections->policy, to, false);
}

static void open_address(struct connection *connection, struct endpoint to)
{
    const struct network_policy *policy = connection->all->policy;
    enum network_verdict verdict = connections_judge(connection->all, to);
    if (verdict != NETWORK_ALLOWED && verdict != NETWORK_ASK) {
        refuse(connection, verdict, "");
        return;
    }
    /* Where the verdict turns on whether the address is the host's own, only the resolver can tell. */
    if (network_judge_address(policy, to, true) != verdict) {
        look_up(connection);
        return;
    }
    struct resolver_reply known = {.count = 1, .items = {{.address = to.address}}};
    /* A client of "localhost" would go on to the other address, but here its connect has already succeeded.
     */
    if (address_is_loopback(to.address) && network_allows_localhost(policy, to.port))
        known.items[known.count++].address =
            address_family(to.address) == AF_INET ? ADDRESS_LOOPBACK_IPV6 : ADDRESS_LOOPBACK_IPV4;
    on_resolved(connection, &known);
}

static void open_outgoing(struct connection *connection)
{
    struct endpoint to = {.port = connection->port};
    if (connection->kind == TO_ADDRESS && address_parse(&to.address, connection->host))
        open_address(connection, to);
    else
        open_name(connection);
}

static void add_outgoing(struct connections *connections, int fd, struct endpoint to, bool inspected)
{
    char text[ADDRESS_TEXT_SIZE];
    const char *name = names_find(connections->names, to.address);
    const char *host = name ? name : address_format(text, to.address);
    struct inspector *inspector = inspected ? NULL : connections->inspector;
    if (inspector && inspector->take(inspector, connections, fd, to, host))
        return;
    struct connection *connection = create(connections, fd, name ? TO_NAME : TO_ADDRESS, host, to.port);
    connection->inspected = inspected;
    open_outgoing(connection);
}

void connections_add_outgoing(struct connections *connections, int fd, struct endpoint to)
{
    add_outgoing(connections, fd, to, false);
}

void connections_add_inspected(struct connections *connections, int fd, struct endpoint to)
{
    add_outgoing(connections, fd, to, true);
}

void connections_add_published(struct connections *connections, int fd, uint16_t port, int service)
{
    struct connection *connection = create(connections, fd, TO_JAIL, "localhost", port);
    snprintf(connection->record.address, sizeof connection->record.address, "published");
    dial(connection, &(struct dial_request){.addresses = {ADDRESS_LOOPBACK_IPV4, ADDRESS_LOOPBACK_IPV6},
                                            .count = 2,
                                            .service = service});
}

void connections_drain(struct connections *connections)
{
    connections->draining = true;
    if (connections->inspector)
        connections->inspector->drain(connections->inspector);
    for (struct connection *each = LIST_FIRST(&connections->open); each; each = LIST_NEXT(each, link))
        if (each->relay)
            relay_drain(each->relay);
}

void connections_close(struct connections *connections)
{
    if (connections->inspector)
        connections->inspector->close(connections->inspector);
    for (struct connection *each = LIST_FIRST(&connections->open), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        finish(each);
    }
}
