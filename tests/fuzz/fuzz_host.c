/* A network rule, then a host: a formatted rule parses back, and `deny` refuses all that `allow` would take.
 */
#include "fuzz.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/policy/network.h"

static void check_proxy(struct arena *arena, const char *text)
{
    struct network_proxy proxy, again;
    char formatted[NETWORK_RULE_SIZE];
    struct error err;
    if (network_proxy_parse(&proxy, arena, text, &err) < 0 || !proxy.host)
        return;
    CHECK(network_proxy_parse(&again, arena, network_proxy_format(formatted, &proxy), &err) == 0);
    CHECK(strcmp(again.host, proxy.host) == 0 && again.port == proxy.port);
}

static enum network_verdict evaluate(const struct network_policy *policy, const char *host, uint16_t port)
{
    struct endpoint to = {.port = port};
    char name[HOST_SIZE], again[HOST_SIZE];
    if (address_parse(&to.address, host))
        return network_check_address(policy, to, false);
    if (host_parse(name, host, strlen(host)))
        return NETWORK_UNLISTED;
    CHECK(!host_parse(again, name, strlen(name)) && strcmp(again, name) == 0);
    /* A resolver must not take a name for an address. */
    CHECK(!inet_aton(name, &(struct in_addr){0}));
    return network_check_name(policy, name, port);
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    const char *lines[2];
    fuzz_lines(lines, COUNT(lines), &arena, bytes, length);
    check_proxy(&arena, lines[0]);
    struct network_rule rule, again;
    char first[NETWORK_RULE_SIZE], second[NETWORK_RULE_SIZE];
    struct error err;
    if (network_rule_parse(&rule, &arena, lines[0], &err) < 0)
        return false;
    CHECK(network_rule_parse(&again, &arena, network_rule_format(first, &rule), &err) == 0);
    fuzz_check_same(first, network_rule_format(second, &again));

    uint16_t port = rule.port ? rule.port : 443;
    enum network_verdict verdict =
        evaluate(&(struct network_policy){.allow = {.items = &rule, .count = 1}}, lines[1], port);
    CHECK(verdict ==
          evaluate(&(struct network_policy){.allow = {.items = &again, .count = 1}}, lines[1], port));
    CHECK(evaluate(&(struct network_policy){.allow = {.items = &rule, .count = 1},
                                            .deny = {.items = &rule, .count = 1}},
                   lines[1], port) != NETWORK_ALLOWED);
    CHECK(evaluate(&(struct network_policy){0}, lines[1], port) != NETWORK_ALLOWED);
    return verdict == NETWORK_ALLOWED;
}
