/* What a network policy decides about a name or an address. */
#include "policy/network.h"

#include <string.h>

size_t network_rule_ports(const struct network_rule *rule, uint16_t out[2])
{
    out[0] = rule->port ? rule->port : 80;
    out[1] = rule->port ? rule->port : 443;
    return rule->port ? 1 : 2;
}

static bool allows_port(const struct network_rule *rule, uint16_t port)
{
    uint16_t ports[2];
    network_rule_ports(rule, ports);
    return port == ports[0] || port == ports[1];
}

static bool denies_port(const struct network_rule *rule, uint16_t port)
{
    return rule->port == 0 || rule->port == port;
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

/* A rule opens a guarded block only from within it: 10.0.0.0/8 opens 10.1.2.3, and 0.0.0.0/0 does not. */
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

enum network_verdict network_judge_name(const struct network_policy *policy, const char *name, uint16_t port)
{
    for (size_t i = 0; i < policy->deny.count; i++)
        if (denies_port(&policy->deny.items[i], port) && matches_name(&policy->deny.items[i], name))
            return NETWORK_DENIED;
    for (size_t i = 0; i < policy->allow.count; i++)
        if ((!port || allows_port(&policy->allow.items[i], port)) &&
            matches_name(&policy->allow.items[i], name))
            return NETWORK_ALLOWED;
    return NETWORK_UNLISTED;
}

enum network_verdict network_judge_address(const struct network_policy *policy, struct endpoint to, bool own)
{
    for (size_t i = 0; i < policy->deny.count; i++)
        if (denies_port(&policy->deny.items[i], to.port) &&
            denies_address(&policy->deny.items[i], to.address))
            return NETWORK_DENIED;
    /* Linux connects 0.0.0.0 and :: to loopback, which would get past a rule that denies loopback. */
    if (address_is_any(to.address))
        return NETWORK_UNLISTED;
    unsigned bits = guarded_bits(to.address, own);
    for (size_t i = 0; i < policy->allow.count; i++)
        if (allows_port(&policy->allow.items[i], to.port) &&
            allows_address(&policy->allow.items[i], to.address, bits))
            return NETWORK_ALLOWED;
    return NETWORK_UNLISTED;
}

enum network_verdict network_judge_resolved(const struct network_policy *policy, const char *name,
                                            struct endpoint to, bool own)
{
    enum network_verdict verdict = network_judge_address(policy, to, own);
    if (verdict != NETWORK_UNLISTED)
        return verdict;
    const struct address *pinned = network_pinned(policy, name);
    if (pinned && address_equal(*pinned, to.address))
        return NETWORK_ALLOWED;
    return guarded_bits(to.address, own) ? NETWORK_PRIVATE : NETWORK_ALLOWED;
}

bool network_allows_localhost(const struct network_policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->allow.count; i++)
        if (policy->allow.items[i].kind == NETWORK_LOCALHOST && allows_port(&policy->allow.items[i], port))
            return true;
    return false;
}
