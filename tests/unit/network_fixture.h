/* Network policies and endpoints from text, for the tests of the rules, the observer and the gateway. */
#pragma once

#include "unit.h"

#include <string.h>

#include "lib/policy/network_plan.h"

/* Of the rules in TEXT, which blanks separate. */
static inline struct network_rule_list rules_of(struct arena *arena, const char *text)
{
    struct network_rule_list rules = {0};
    char *rest = arena_copy(arena, text);
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        struct network_rule rule;
        struct error err;
        if (network_rule_parse(&rule, arena, word, &err) < 0)
            fail_msg("%s", err.message);
        LIST_ADD(arena, &rules, rule);
    }
    return rules;
}

static inline struct network_policy policy_of(struct arena *arena, const char *allow, const char *deny)
{
    return (struct network_policy){.allow = rules_of(arena, allow), .deny = rules_of(arena, deny)};
}

static inline struct network_plan plan_of(struct arena *arena, const struct network_policy *policy)
{
    struct network_plan plan;
    struct error err;
    assert_int_equal(network_plan_build(&plan, arena, policy, &err), 0);
    return plan;
}

static inline struct endpoint endpoint_of(const char *address, uint16_t port)
{
    struct endpoint endpoint = {.port = port};
    assert_true(address_parse(&endpoint.address, address));
    return endpoint;
}
