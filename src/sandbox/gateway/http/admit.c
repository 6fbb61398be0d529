/* Decides whether a request may go on: by its host, its form, the rules and the stand-ins that it carries. */
#include "sandbox/gateway/http/http_connection.h"

#include <string.h>

#include "sandbox/gateway/sniffed_host.h"

/* Frameworks take these for the method or the path, in place of those that the rules saw. */
static const char *const overrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
                                        "X-Original-URL", "X-Rewrite-URL"};

/* The host that the Host header names, or NULL unless that is the one connected to. */
static const char *named_host(const struct http_connection *http, struct arena *arena,
                              const struct head *head)
{
    const char *given = head_get(head, "Host");
    if (head_count(head, "Host") != 1)
        return !given && head->is_http10 ? http->host : NULL;
    const char *port = arena_printf(arena, ":%u", http->to.port);
    size_t length = strlen(given);
    if (length > strlen(port) && strcmp(given + length - strlen(port), port) == 0)
        length -= strlen(port);
    bool bracketed = length > 2 && given[0] == '[' && given[length - 1] == ']';
    if (address_is_loopback(http->to.address) && length == strlen("localhost") &&
        strncasecmp(given, "localhost", length) == 0)
        return "localhost";
    char host[HOST_SIZE];
    bool readable = sniffed_host_parse(host, given + bracketed, length - (bracketed ? 2 : 0)) == SNIFFED_HOST;
    return readable && strcmp(host, http->host) == 0 ? http->host : NULL;
}

static void describe(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    struct arena *arena = &exchange->arena;
    const struct head *head = exchange->head = http_reader_head(http->requests);
    const char *upgrade = head_get(head, "Upgrade");
    /* h2c is only an offer, which Java makes unasked, and it would take later requests past the rules. */
    exchange->request = (struct http_request){http->host, http->to.port, head->method, head->target,
                                              upgrade && !strcasestr(upgrade, "h2")};
    exchange->named = named_host(http, arena, head);

    char authority[HOST_PORT_SIZE];
    host_with_port(authority, exchange->named ? exchange->named : http->host, http->to.port);
    if (http->to.port == (http->tool.tls ? 443 : 80))
        *strrchr(authority, ':') = '\0';
    exchange->authority = arena_copy(arena, authority);
    exchange->url = arena_printf(arena, "%s://%s%s%s", http->tool.tls ? "https" : "http", authority,
                                 head->target[0] == '/' ? "" : " ", head->target);
    exchange->label =
        arena_printf(arena, "%s %.*s", head->method, (int)strcspn(exchange->url, "?"), exchange->url);
    secrets_prepare(&exchange->replacers, arena, &http->inspection->secrets, http->host, http->to.port,
                    http->tool.tls);
}

/* Why the host might take the request for another than the gateway does, or NULL. */
static const char *ambiguity(struct http_exchange *exchange, bool ruled)
{
    const struct head *head = exchange->head;
    if (head->target[0] != '/')
        return "its target is not a path; the gateway is no proxy";
    if (!exchange->named)
        return "its Host header must name the host and port connected to, once";
    const char *error = ruled ? http_target_error(head->target) : NULL;
    if (error)
        return arena_printf(&exchange->arena, "servers differ on what a path means that has %s", error);
    for (size_t i = 0; ruled && i < head->headers.count; i++) {
        /* To a CGI program, an underscore and a dash are the same. */
        char *name = arena_copy(&exchange->arena, head->headers.items[i].name);
        for (char *at = name; (at = strchr(at, '_'));)
            *at = '-';
        for (size_t j = 0; j < COUNT(overrides); j++)
            if (strcasecmp(name, overrides[j]) == 0)
                return arena_printf(&exchange->arena, "%s would change what the rules have judged",
                                    overrides[j]);
    }
    return NULL;
}

/* Why RULE, the strongest that matches, leaves the request refused, or NULL. */
static const char *rule_refusal(struct http_connection *http, const struct http_rule *rule, bool ruled)
{
    const struct inspection *inspection = http->inspection;
    struct http_exchange *exchange = &http->exchange;
    if (rule && rule->action == HTTP_ACTION_DENY)
        return arena_printf(&exchange->arena, "rule %td of network.http denies it, and deny beats allow",
                            rule - inspection->policy.network.http.items + 1);
    if (exchange->request.upgrade && (inspection->inspector.offline || inspection->recorder.fd >= 0))
        return "an upgraded connection cannot be recorded or replayed";
    if (rule || !(ruled || exchange->request.upgrade))
        return NULL;
    return arena_printf(
        &exchange->arena, "no rule allows it; add {host: \"%s\", methods: [%s]%s} to network.http",
        http->target, exchange->head->method, exchange->request.upgrade ? ", upgrade: true" : "");
}

bool admit_request(struct http_connection *http, void (*answered)(void *http, bool allow))
{
    struct http_exchange *exchange = &http->exchange;
    const struct network_policy *policy = &http->inspection->policy.network;
    describe(http);
    bool ruled = http_has_rules(policy, http->host, http->to.port);
    const char *hint = ambiguity(exchange, ruled);
    const struct http_rule *rule = hint ? NULL : http_match(policy, &exchange->request);
    if (!hint)
        hint = rule_refusal(http, rule, ruled);
    const char *misdirected =
        secrets_find_misdirected(&exchange->replacers, &exchange->arena, exchange->head);
    if (misdirected) {
        answer_refusal(http, 403, "secrets", secrets_hint(&exchange->arena, misdirected));
    } else if (hint) {
        answer_refusal(http, 403, "network.http", hint);
    } else if (rule && rule->action == HTTP_ACTION_ASK) {
        http->phase = HTTP_PHASE_PENDING;
        pending_approval_start(&http->approval, &http->connections->approvals, &http->account->reporter,
                               "request",
                               arena_printf(&exchange->arena, "%s %s", exchange->head->method, exchange->url),
                               "network.http", answered, http);
    } else {
        return true;
    }
    return false;
}
