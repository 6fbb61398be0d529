/* The addresses and listeners that a network policy needs in the jail's namespace. */
#include "lib/policy/network_plan.h"

#include <string.h>

enum {
    FIRST_SLOT_HOST = 2 /* 198.18.0.2 */
};

struct address network_slot_address(size_t slot)
{
    size_t host = slot + FIRST_SLOT_HOST;
    return ADDRESS_IPV4(198, 18, (uint8_t)(host >> 8), (uint8_t)host);
}

size_t network_address_slot(struct address address)
{
    size_t slot = ((size_t)address.bytes[14] << 8 | address.bytes[15]) - FIRST_SLOT_HOST;
    bool found = slot < NETWORK_SLOT_LIMIT && address_equal(address, network_slot_address(slot));
    return found ? slot : NETWORK_SLOT_LIMIT;
}

bool network_plan_listens(const struct network_plan *plan, struct endpoint to)
{
    struct address any = address_any(address_family(to.address));
    for (size_t i = 0; i < plan->listeners.count; i++) {
        const struct endpoint *at = &plan->listeners.items[i];
        if (at->port == to.port &&
            (address_equal(at->address, to.address) || address_equal(at->address, any)))
            return true;
    }
    return false;
}

bool network_plan_catches(const struct network_plan *plan, struct endpoint to)
{
    bool local = address_is_loopback(to.address) || range_contains(NETWORK_OWN_RANGE, to.address);
    for (size_t i = 0; !local && i < plan->routes.count; i++)
        local = range_contains(plan->routes.items[i], to.address);
    return local && network_plan_listens(plan, to);
}

static void add_listener(struct network_plan *plan, struct arena *arena, struct address address,
                         uint16_t port)
{
    struct endpoint at = {address, port};
    if (plan->listeners.count <= NETWORK_LISTENER_LIMIT && !network_plan_listens(plan, at))
        LIST_ADD(arena, &plan->listeners, at);
}

static struct address add_name(struct network_plan *plan, struct arena *arena, const char *name)
{
    size_t slot = 0;
    while (slot < plan->names.count && strcmp(plan->names.items[slot], name) != 0)
        slot++;
    if (slot == plan->names.count)
        LIST_ADD(arena, &plan->names, name);
    return network_slot_address(slot);
}

static bool is_within(struct range inner, struct range outer)
{
    return inner.bits >= outer.bits && range_contains(outer, inner.first);
}

/* A rule within the jail's own range only lets names resolve to it, as some VPNs make every name do. */
static bool is_reachable(const struct network_rule *rule)
{
    return rule->kind != NETWORK_RANGE || !is_within(rule->range, NETWORK_OWN_RANGE);
}

/* Whether RULE matches too many addresses to give each a listener. */
static bool is_broad(const struct network_rule *rule, bool names_share)
{
    if (rule->kind == NETWORK_RANGE)
        return rule->range.bits < ADDRESS_BITS;
    if (rule->kind == NETWORK_NAME)
        return names_share;
    return rule->kind != NETWORK_LOCALHOST;
}

static void listen_broadly(struct network_plan *plan, struct arena *arena, const struct network_rule *rule,
                           uint16_t port)
{
    int family = rule->kind == NETWORK_RANGE ? address_family(rule->range.first) : AF_INET;
    add_listener(plan, arena, address_any(family), port);
    if (rule->kind == NETWORK_ANY)
        add_listener(plan, arena, address_any(AF_INET6), port);
    plan->more_names |= rule->kind != NETWORK_RANGE;
}

static void listen_exactly(struct network_plan *plan, struct arena *arena, const struct network_rule *rule,
                           uint16_t port)
{
    if (rule->kind == NETWORK_LOCALHOST) {
        add_listener(plan, arena, ADDRESS_LOOPBACK_IPV4, port);
        add_listener(plan, arena, ADDRESS_LOOPBACK_IPV6, port);
    } else {
        add_listener(plan, arena, rule->name ? add_name(plan, arena, rule->name) : rule->range.first, port);
    }
}

static void listen_for(struct network_plan *plan, struct arena *arena, const struct network_rule *rule,
                       bool broad)
{
    for (uint16_t port = 0;
         plan->listeners.count <= NETWORK_LISTENER_LIMIT && (port = network_rule_next_port(rule, port));) {
        if (broad)
            listen_broadly(plan, arena, rule, port);
        else
            listen_exactly(plan, arena, rule, port);
    }
}

static void add_listeners(struct network_plan *plan, struct arena *arena, const struct network_policy *policy,
                          bool broad)
{
    bool has_many_rules = policy->allow.count + policy->ask.count > NETWORK_EXACT_RULE_LIMIT;
    const struct network_rule *rule;
    for (size_t i = 0; (rule = network_permit_rule(policy, i)); i++)
        if (is_reachable(rule) && is_broad(rule, has_many_rules) == broad)
            listen_for(plan, arena, rule, broad);
}

static int check_listeners(const struct network_plan *plan, struct error *err)
{
    if (plan->listeners.count <= NETWORK_LISTENER_LIMIT)
        return 0;
    return error_set(err, 0,
                     "network.allow needs more than %d sockets, at one for each port of a rule, and two "
                     "for localhost or *; list fewer ports, or ranges in place of addresses",
                     NETWORK_LISTENER_LIMIT);
}

static void add_routes(struct network_plan *plan, struct arena *arena, const struct network_rule *rule)
{
    if (rule->kind == NETWORK_ANY) {
        LIST_ADD(arena, &plan->routes, (struct range){address_any(AF_INET), ADDRESS_IPV4_OFFSET});
        LIST_ADD(arena, &plan->routes, (struct range){address_any(AF_INET6), 0});
    } else if (rule->kind == NETWORK_RANGE && is_reachable(rule) && !address_is_loopback(rule->range.first)) {
        LIST_ADD(arena, &plan->routes, rule->range);
    }
}

bool network_plan_takes_port(const struct network_plan *plan, uint16_t port)
{
    return network_plan_listens(plan, (struct endpoint){ADDRESS_LOOPBACK_IPV4, port}) ||
           network_plan_listens(plan, (struct endpoint){ADDRESS_LOOPBACK_IPV6, port});
}

/* On a port of the gateway's the tool could not listen, and inbound connections would be relayed out. */
static int check_published(const struct network_plan *plan, uint16_t port, struct error *err)
{
    if (network_plan_takes_port(plan, port))
        return error_set(err, 0,
                         "port %u is in network.publish, but network.allow takes it on the jail's loopback, "
                         "for a loopback address, a wildcard or a range; publish another port",
                         port);
    return 0;
}

int network_plan_build(struct network_plan *out, struct arena *arena, const struct network_policy *policy,
                       struct error *err)
{
    *out = (struct network_plan){.publishes = policy->publish.count > 0};
    /* Wildcard listeners first: they make specific ones on their port needless, and impossible to bind. */
    add_listeners(out, arena, policy, true);
    add_listeners(out, arena, policy, false);
    add_listener(out, arena, NETWORK_RESOLVER_ADDRESS, NETWORK_DNS_PORT);
    if (check_listeners(out, err) < 0)
        return -1;
    for (size_t i = 0; network_permit_rule(policy, i); i++)
        add_routes(out, arena, network_permit_rule(policy, i));
    for (size_t i = 0; i < policy->publish.count; i++)
        if (check_published(out, policy->publish.items[i], err) < 0)
            return -1;
    out->relays = out->publishes || network_permit_rule(policy, 0);
    out->socket_count = NETWORK_SOCKET_FIRST_LISTENER + out->listeners.count + out->publishes;
    if (out->relays)
        out->socket_count += NETWORK_RELAY_SOCKETS;
    return 0;
}

void network_plan_let_grow(struct network_plan *plan)
{
    plan->grows = true;
    plan->socket_count += !plan->publishes;
}

int network_plan_extend(struct network_plan *plan, struct arena *arena, const struct network_rule *rule,
                        struct error *err)
{
    if (!is_reachable(rule))
        return 0;
    /* With `more_names` the gateway gives out the next slots, so a new name's address is not known here. */
    bool names_share =
        rule->kind == NETWORK_NAME && plan->more_names && !string_list_has(&plan->names, rule->name);
    listen_for(plan, arena, rule, is_broad(rule, names_share));
    add_routes(plan, arena, rule);
    return check_listeners(plan, err);
}
