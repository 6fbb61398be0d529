/* Network rules, `hosts` pairs, the proxy and ports, from text and back. */
#include "lib/policy/network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_LIMIT = 512
};

static const struct {
    const char *name;
    uint16_t port;
} schemes[] = {{"http", 80}, {"https", 443}, {"ws", 80}, {"wss", 443}, {"ssh", 22}, {"git", 9418}};

/* The parts of a rule, cut out of a copy of its text. An absent part is NULL. */
struct parts {
    char *scheme, *host, *bits, *port;
    bool bracketed;
};

/* Returns -1 unless TEXT is a decimal number up to LIMIT. */
static long parse_number(const char *text, long limit)
{
    size_t digits = strspn(text, "0123456789");
    long number = digits == 0 || digits > 5 || text[digits] ? -1 : strtol(text, NULL, 10);
    return number > limit ? -1 : number;
}

/* Ends TEXT at the first SEPARATOR, and returns what followed it. */
static char *cut(char *text, const char *separator)
{
    char *found = strstr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(separator);
}

/* These return NULL, or an error message. */

static const char *split_bracketed(struct parts *parts)
{
    char *rest = cut(++parts->host, "]");
    if (!rest)
        return "the ']' is missing";
    parts->bracketed = true;
    parts->port = cut(rest, ":");
    parts->bits = cut(rest[0] == '/' ? rest : parts->host, "/");
    return rest[0] ? "only /BITS and :PORT can follow the ']'" : NULL;
}

static const char *split(struct parts *parts, char *text)
{
    char *rest = cut(text, "://");
    *parts = (struct parts){.scheme = rest ? text : NULL, .host = rest ? rest : text};
    if (parts->scheme) {
        const char *path = cut(parts->host, "/");
        if (path && path[0])
            return "a rule covers a whole host, so leave out the URL's path";
    }
    if (parts->host[0] == '[')
        return split_bracketed(parts);
    parts->bits = cut(parts->host, "/");
    parts->port = cut(parts->bits ? parts->bits : parts->host, ":");
    if (parts->port && strchr(parts->port, ':'))
        return "write an IPv6 address in brackets, as in [2001:db8::1]:443";
    return NULL;
}

static const char *parse_port_range(struct network_rule *out, char *text)
{
    const char *end = cut(text, "-");
    long first = parse_number(text, UINT16_MAX), last = end ? parse_number(end, UINT16_MAX) : first;
    if (first <= 0 || last <= 0)
        return "a port is a number from 1 to 65535, or a range of them, as in 3000-3010";
    if (last < first)
        return "a range of ports starts at its lowest, as in 3000-3010";
    out->port = (uint16_t)first;
    out->last_port = last > first ? (uint16_t)last : 0;
    return NULL;
}

static const char *parse_port(struct network_rule *out, const struct parts *parts)
{
    if (parts->port)
        return parse_port_range(out, parts->port);
    for (size_t i = 0; parts->scheme && i < COUNT(schemes); i++)
        if (strcasecmp(parts->scheme, schemes[i].name) == 0)
            out->port = schemes[i].port;
    return parts->scheme && !out->port ? "a URL of this scheme needs its :PORT" : NULL;
}

static const char *parse_range(struct range *out, struct address address, const struct parts *parts)
{
    long offset = strchr(parts->host, ':') ? 0 : ADDRESS_IPV4_OFFSET;
    long bits = parts->bits ? parse_number(parts->bits, ADDRESS_BITS - offset) : ADDRESS_BITS - offset;
    if (bits < 0)
        return offset ? "the '/' takes a prefix length from 0 to 32"
                      : "the '/' takes a prefix length from 0 to 128";
    *out = range_around(address, (unsigned)(offset + bits));
    if (!address_equal(out->first, address))
        return "a range starts at its first address, as in 10.1.0.0/16";
    if (out->bits == ADDRESS_BITS && address_is_any(address))
        return "no host has this address; write localhost for this host, or * for any public one";
    return NULL;
}

static const char *parse_name(struct network_rule *out, struct arena *arena, const char *text)
{
    if (strcmp(text, "*") == 0) {
        out->kind = NETWORK_ANY;
        return NULL;
    }
    out->kind = strncmp(text, "*.", 2) == 0 ? NETWORK_DOMAIN : NETWORK_NAME;
    text += out->kind == NETWORK_DOMAIN ? 2 : 0;
    if (strchr(text, '*') || text[0] == '.')
        return "a wildcard is the whole first label, as in *.example.org";
    char name[HOST_SIZE];
    const char *error = host_parse(name, text, strlen(text));
    if (error)
        return error;
    if (out->kind == NETWORK_NAME && strcmp(name, "localhost") == 0)
        out->kind = NETWORK_LOCALHOST;
    else if (host_is_local(name))
        return "every name beneath localhost is loopback; write localhost:PORT";
    else
        out->name = arena_copy(arena, name);
    return NULL;
}

static const char *parse_rule(struct network_rule *out, struct arena *arena, char *text)
{
    struct parts parts;
    struct address address;
    const char *error = split(&parts, text);
    if (error)
        return error;
    if (address_parse(&address, parts.host)) {
        out->kind = NETWORK_RANGE;
        error = parse_range(&out->range, address, &parts);
    } else if (parts.bracketed) {
        error = "the brackets hold no IPv6 address";
    } else if (parts.bits) {
        error = "a '/' can only follow an address; a rule covers a whole host, with no path";
    } else {
        error = parse_name(out, arena, parts.host);
    }
    return error ? error : parse_port(out, &parts);
}

int network_rule_parse(struct network_rule *out, struct arena *arena, const char *text, struct error *err)
{
    char copy[TEXT_LIMIT];
    *out = (struct network_rule){0};
    if (strchr(text, '@'))
        return error_set(err, 0,
                         "a network rule takes no user name or password; leave out all up to the '@'");
    if (snprintf(copy, sizeof copy, "%s", text) >= TEXT_LIMIT)
        return error_set(err, 0, "'%.40s...' is too long for a network rule", text);
    const char *error = parse_rule(out, arena, copy);
    return error ? error_set(err, 0, "'%s' is not a network rule: %s", text, error) : 0;
}

static void format_range(char out[NETWORK_RULE_SIZE], struct range range)
{
    char text[ADDRESS_TEXT_SIZE];
    bool ipv4 = address_family(range.first) == AF_INET;
    int length = snprintf(out, NETWORK_RULE_SIZE, ipv4 ? "%s" : "[%s]", address_format(text, range.first));
    if (range.bits < ADDRESS_BITS)
        snprintf(out + length, NETWORK_RULE_SIZE - (size_t)length, "/%u",
                 range.bits - (ipv4 ? ADDRESS_IPV4_OFFSET : 0));
}

const char *network_rule_format(char out[NETWORK_RULE_SIZE], const struct network_rule *rule)
{
    if (rule->kind == NETWORK_RANGE)
        format_range(out, rule->range);
    else if (rule->name)
        snprintf(out, NETWORK_RULE_SIZE, rule->kind == NETWORK_DOMAIN ? "*.%s" : "%s", rule->name);
    else
        snprintf(out, NETWORK_RULE_SIZE, rule->kind == NETWORK_ANY ? "*" : "localhost");
    size_t length = strlen(out);
    if (rule->last_port)
        snprintf(out + length, NETWORK_RULE_SIZE - length, ":%u-%u", rule->port, rule->last_port);
    else if (rule->port)
        snprintf(out + length, NETWORK_RULE_SIZE - length, ":%u", rule->port);
    return out;
}

int network_host_parse(struct network_host *out, struct arena *arena, const char *name, const char *address,
                       struct error *err)
{
    char clean[HOST_SIZE];
    const char *error = host_parse(clean, name, strlen(name));
    if (error)
        return error_set(err, 0, "'%.300s' is not a host name: %s", name, error);
    if (host_is_local(clean))
        return error_set(err, 0, "'%s' is always the jail's own loopback, and takes no other address", name);
    size_t length = strlen(address);
    bool bracketed = length > 2 && address[0] == '[' && address[length - 1] == ']';
    if (!address_parse(&out->address, bracketed ? arena_copy_n(arena, address + 1, length - 2) : address))
        return error_set(err, 0, "'%.300s' is not an IPv4 or IPv6 address (it takes no port)", address);
    if (address_is_any(out->address))
        return error_set(err, 0, "no host has the address '%s'; to block %s, list it in network.deny",
                         address, clean);
    out->name = arena_copy(arena, clean);
    return 0;
}

int network_proxy_parse(struct network_proxy *out, struct arena *arena, const char *text, struct error *err)
{
    static const char scheme[] = "http://";
    struct network_rule rule;
    char address[ADDRESS_TEXT_SIZE];
    if (strcmp(text, "none") == 0) {
        *out = (struct network_proxy){.is_none = true};
        return 0;
    }
    if (strchr(text, '@'))
        return error_set(err, 0,
                         "a policy is printed and stored, so it takes no user name or password; give the "
                         "whole URL in $https_proxy");
    if (strncasecmp(text, scheme, strlen(scheme)) != 0 || network_rule_parse(&rule, arena, text, err) < 0 ||
        rule.kind == NETWORK_ANY || rule.kind == NETWORK_DOMAIN || rule.last_port)
        return error_set(
            err, 0, "'%.300s' is not a proxy's URL, such as http://proxy.example.org:3128, nor none", text);
    if (rule.kind == NETWORK_RANGE)
        rule.name = arena_copy(arena, address_format(address, rule.range.first));
    *out = (struct network_proxy){.host = rule.name ? rule.name : "localhost", .port = rule.port};
    return 0;
}

const char *network_proxy_format(char out[NETWORK_RULE_SIZE], const struct network_proxy *proxy)
{
    char target[HOST_PORT_SIZE];
    if (proxy->is_none)
        snprintf(out, NETWORK_RULE_SIZE, "none");
    else
        snprintf(out, NETWORK_RULE_SIZE, "http://%s", host_with_port(target, proxy->host, proxy->port));
    return out;
}

int network_port_parse(uint16_t *out, const char *text, struct error *err)
{
    long number = parse_number(text, UINT16_MAX);
    if (number <= 0)
        return error_set(err, 0, "'%.40s' is not a port: a port is one number from 1 to 65535", text);
    *out = (uint16_t)number;
    return 0;
}
