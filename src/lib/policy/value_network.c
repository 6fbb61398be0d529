/* The values of `network`, in the form that the schema needs. Their syntax is in network_rule.c. */
#include "lib/policy/values.h"

#include <string.h>

static int parse_rule(void *value, const char *text, const struct source *source, struct error *err)
{
    struct network_rule *rule = value;
    if (network_rule_parse(rule, source->arena, text, err) < 0)
        return -1;
    rule->origin = source->name;
    return 0;
}

static json_t *format_rule(const void *value)
{
    char text[NETWORK_RULE_SIZE];
    return json_string(network_rule_format(text, value));
}

static int parse_host(void *pair, const char *name, const char *text, const struct source *source,
                      struct error *err)
{
    return network_host_parse(pair, source->arena, name, text, err);
}

static json_t *format_host(const void *pair)
{
    char text[ADDRESS_TEXT_SIZE];
    return json_string(address_format(text, ((const struct network_host *)pair)->address));
}

static int parse_port(void *value, const char *text, const struct source *source, struct error *err)
{
    /* Some JSON writers print 8080 as 8080.0. */
    size_t length = strcspn(text, ".");
    if (strcmp(text + length, ".0") == 0)
        text = arena_copy_n(source->arena, text, length);
    return network_port_parse(value, text, err);
}

static json_t *format_port(const void *value)
{
    return json_integer(*(const uint16_t *)value);
}

static int parse_proxy(void *value, const char *text, const struct source *source, struct error *err)
{
    return network_proxy_parse(value, source->arena, text, err);
}

static json_t *format_proxy(const void *value)
{
    char text[NETWORK_RULE_SIZE];
    const struct network_proxy *proxy = value;
    return proxy->host || proxy->is_none ? json_string(network_proxy_format(text, proxy)) : NULL;
}

const struct type type_network_rule = {
    .size = sizeof(struct network_rule), .parse = parse_rule, .format = format_rule};
const struct type type_network_host = {
    .kind = TYPE_PAIR, .size = sizeof(struct network_host), .parse_pair = parse_host, .format = format_host};
const struct type type_port = {.size = sizeof(uint16_t), .parse = parse_port, .format = format_port};
const struct type type_proxy = {
    .size = sizeof(struct network_proxy), .nullable = true, .parse = parse_proxy, .format = format_proxy};
