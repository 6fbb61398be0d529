/* What a network policy decides about a name or an address. */
#include "lib/policy/network.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/bisect.h"

uint16_t network_rule_next_port(const struct network_rule *rule, uint16_t after)
{
    if (!rule->port && after < 80)
        return 80;
    if (!rule->port)
        return after < 443 ? 443 : 0;
    if (after < rule->port)
        return rule->port;
    return after < rule->last_port ? (uint16_t)(after + 1) : 0;
}

bool network_rule_opens_port(const struct network_rule *rule, uint16_t port)
{
    return port && network_rule_next_port(rule, port - 1) == port;
}

static bool denies_port(const struct network_rule *rule, uint16_t port)
{
    return rule->port == 0 || network_rule_opens_port(rule, port);
}

static bool matches_name(const struct network_rule *rule, const char *name)
{
    if (rule->kind == NETWORK_NAME)
        return strcmp(name, rule->name) == 0;
    if (rule->kind == NETWORK_DOMAIN)
        return host_beneath(name, rule->name);
    return rule->kind == NETWORK_ANY && !host_is_local(name);
}

static bool denies_address(const struct network_rule *rule, struct address address)
{
    if (rule->kind == NETWORK_RANGE)
        return range_contains(rule->range, address) || range_contains(rule->range, address_unwrap(address));
    if (rule->kind == NETWORK_LOCALHOST)
        return address_is_loopback(address);
    return rule->kind == NETWORK_ANY && address_reserved_bits(address) == 0;
}

static bool denies_every_host(const struct network_rule *denial, const struct network_rule *rule)
{
    if (rule->kind == NETWORK_NAME)
        return matches_name(denial, rule->name);
    if (rule->kind == NETWORK_DOMAIN && denial->kind == NETWORK_DOMAIN)
        return strcmp(rule->name, denial->name) == 0 || host_beneath(rule->name, denial->name);
    if (rule->kind == NETWORK_DOMAIN)
        return denial->kind == NETWORK_ANY;
    if (rule->kind != NETWORK_RANGE)
        return denial->kind == rule->kind;
    unsigned bits = denial->kind == NETWORK_RANGE ? denial->range.bits : ADDRESS_BITS;
    return rule->range.bits >= bits && denies_address(denial, rule->range.first);
}

bool network_rule_denies_all(const struct network_rule *denial, const struct network_rule *rule)
{
    uint16_t last = rule->port ? rule->port : 443;
    if (rule->last_port)
        last = rule->last_port;
    /* A denial's ports are one range, so it is enough to check the first and the last. */
    return denies_port(denial, network_rule_next_port(rule, 0)) && denies_port(denial, last) &&
           denies_every_host(denial, rule);
}

/* A reserved block is allowed only by a rule within it: 10.0.0.0/8 allows 10.1.2.3; 0.0.0.0/0 does not. */
static bool allows_address(const struct network_rule *rule, struct address address, unsigned guarded_bits)
{
    if (rule->kind == NETWORK_RANGE)
        return range_contains(rule->range, address) && rule->range.bits >= guarded_bits;
    if (rule->kind == NETWORK_LOCALHOST)
        return address_equal(address, ADDRESS_LOOPBACK_IPV4) || address_equal(address, ADDRESS_LOOPBACK_IPV6);
    return rule->kind == NETWORK_ANY && guarded_bits == 0;
}

static unsigned guarded_bits(struct address address, bool own)
{
    unsigned bits = address_reserved_bits(address);
    return bits == 0 && own ? ADDRESS_BITS : bits;
}

const struct address *network_pinned(const struct network_policy *policy, const char *name)
{
    for (size_t i = policy->hosts.count; i-- > 0;)
        if (strcmp(policy->hosts.items[i].name, name) == 0)
            return &policy->hosts.items[i].address;
    return NULL;
}

const struct network_rule *network_permit_rule(const struct network_policy *policy, size_t index)
{
    if (index < policy->allow.count)
        return &policy->allow.items[index];
    index -= policy->allow.count;
    return index < policy->ask.count ? &policy->ask.items[index] : NULL;
}

static int compare_rules(const void *a, const void *b)
{
    const struct network_rule *first = a, *second = b;
    if (first->kind == NETWORK_NAME && second->kind == NETWORK_NAME)
        return strcmp(first->name, second->name);
    return (second->kind == NETWORK_NAME) - (first->kind == NETWORK_NAME);
}

static void sort_rules(struct network_rule_list *rules)
{
    if (rules->count)
        qsort(rules->items, rules->count, sizeof *rules->items, compare_rules);
    while (rules->sorted < rules->count && rules->items[rules->sorted].kind == NETWORK_NAME)
        rules->sorted++;
}

void network_sort(struct network_policy *policy)
{
    sort_rules(&policy->allow);
    sort_rules(&policy->ask);
    sort_rules(&policy->deny);
}

static int compare_name_to_rule(const void *name, const void *rule)
{
    return strcmp(name, ((const struct network_rule *)rule)->name);
}

static bool lists_name(const struct network_rule_list *rules, const char *name, uint16_t port,
                       bool (*at_port)(const struct network_rule *, uint16_t))
{
    size_t first = bisect_left(name, rules->items, rules->sorted, sizeof *rules->items, compare_name_to_rule);
    for (size_t i = first; i < rules->sorted && matches_name(&rules->items[i], name); i++)
        if (at_port(&rules->items[i], port))
            return true;
    for (size_t i = rules->sorted; i < rules->count; i++)
        if (at_port(&rules->items[i], port) && matches_name(&rules->items[i], name))
            return true;
    return false;
}

static bool allows_port_or_lookup(const struct network_rule *rule, uint16_t port)
{
    return !port || network_rule_opens_port(rule, port);
}

/* `ask` permits as `allow` does, but matches as `deny` does: a match needs approval, whatever allows it. */
static bool rules_match_name(const struct network_rule_list *rules, const char *name, uint16_t port)
{
    return lists_name(rules, name, port, denies_port);
}

static bool rules_match_address(const struct network_rule_list *rules, struct endpoint to)
{
    for (size_t i = 0; i < rules->count; i++)
        if (denies_port(&rules->items[i], to.port) && denies_address(&rules->items[i], to.address))
            return true;
    return false;
}

enum network_verdict network_check_name(const struct network_policy *policy, const char *name, uint16_t port)
{
    if (rules_match_name(&policy->deny, name, port))
        return NETWORK_DENIED;
    if (!lists_name(&policy->allow, name, port, allows_port_or_lookup) &&
        !lists_name(&policy->ask, name, port, allows_port_or_lookup))
        return NETWORK_UNLISTED;
    return port && rules_match_name(&policy->ask, name, port) ? NETWORK_ASK : NETWORK_ALLOWED;
}

enum network_verdict network_check_address(const struct network_policy *policy, struct endpoint to, bool own)
{
    if (rules_match_address(&policy->deny, to))
        return NETWORK_DENIED;
    /* Linux connects 0.0.0.0 and :: to loopback, which would get past a rule that denies loopback. */
    if (address_is_any(to.address))
        return NETWORK_UNLISTED;
    unsigned bits = guarded_bits(to.address, own);
    const struct network_rule *rule;
    for (size_t i = 0; (rule = network_permit_rule(policy, i)); i++)
        if (network_rule_opens_port(rule, to.port) && allows_address(rule, to.address, bits))
            return rules_match_address(&policy->ask, to) ? NETWORK_ASK : NETWORK_ALLOWED;
    return NETWORK_UNLISTED;
}

enum network_verdict network_check_resolved(const struct network_policy *policy, const char *name,
                                            struct endpoint to, bool own)
{
    enum network_verdict verdict = network_check_address(policy, to, own);
    if (verdict != NETWORK_UNLISTED)
        return verdict;
    const struct address *pinned = network_pinned(policy, name);
    if (!(pinned && address_equal(*pinned, to.address)) && guarded_bits(to.address, own))
        return NETWORK_PRIVATE;
    return rules_match_address(&policy->ask, to) ? NETWORK_ASK : NETWORK_ALLOWED;
}

bool network_allows_localhost(const struct network_policy *policy, uint16_t port)
{
    const struct network_rule *rule;
    for (size_t i = 0; (rule = network_permit_rule(policy, i)); i++)
        if (rule->kind == NETWORK_LOCALHOST && network_rule_opens_port(rule, port))
            return true;
    return false;
}
