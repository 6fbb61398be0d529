/* Decides whether a request may go on: by its host, its form, the rules and the stand-ins that it carries. */
#include "sandbox/gateway/http/session.h"

#include <string.h>

#include "sandbox/gateway/claim.h"

/* Frameworks take these for the method or the path, in place of those that the rules saw. */
static const char *const overrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
                                        "X-Original-URL", "X-Rewrite-URL"};

/* The host that the Host header names, or NULL unless that is the one connected to. */
static const char *named_host(const struct session *session, struct arena *arena, const struct head *head)
{
    const char *given = head_get(head, "Host");
    if (head_count(head, "Host") != 1)
        return !given && head->old ? session->host : NULL;
    const char *port = arena_printf(arena, ":%u", session->to.port);
    size_t length = strlen(given);
    if (length > strlen(port) && strcmp(given + length - strlen(port), port) == 0)
        length -= strlen(port);
    bool bracketed = length > 2 && given[0] == '[' && given[length - 1] == ']';
    if (address_is_loopback(session->to.address) && length == strlen("localhost") &&
        strncasecmp(given, "localhost", length) == 0)
        return "localhost";
    char host[HOST_SIZE];
    bool readable = claim_host(host, given + bracketed, length - (bracketed ? 2 : 0)) == CLAIM_HOST;
    return readable && strcmp(host, session->host) == 0 ? session->host : NULL;
}

static void describe(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    struct arena *arena = &exchange->arena;
    const struct head *head = exchange->head = reader_head(session->requests);
    const char *upgrade = head_get(head, "Upgrade");
    /* h2c is only an offer, which Java makes unasked, and it would take later requests past the rules. */
    exchange->request = (struct http_request){session->host, session->to.port, head->method, head->target,
                                              upgrade && !strcasestr(upgrade, "h2")};
    exchange->named = named_host(session, arena, head);

    char authority[HOST_PORT_SIZE];
    host_with_port(authority, exchange->named ? exchange->named : session->host, session->to.port);
    if (session->to.port == (session->tool.tls ? 443 : 80))
        *strrchr(authority, ':') = '\0';
    exchange->authority = arena_copy(arena, authority);
    exchange->url = arena_printf(arena, "%s://%s%s%s", session->tool.tls ? "https" : "http", authority,
                                 head->target[0] == '/' ? "" : " ", head->target);
    exchange->label =
        arena_printf(arena, "%s %.*s", head->method, (int)strcspn(exchange->url, "?"), exchange->url);
    secrets_prepare(&exchange->swaps, arena, &session->inspection->secrets, session->host, session->to.port,
                    session->tool.tls);
}

/* Why the host might take the request for another than the gateway does, or NULL. */
static const char *ambiguity(struct exchange *exchange, bool ruled)
{
    const struct head *head = exchange->head;
    if (head->target[0] != '/')
        return "its target is not a path; the gateway is no proxy";
    if (!exchange->named)
        return "its Host header must name the host and port connected to, once";
    const char *fault = ruled ? http_target_fault(head->target) : NULL;
    if (fault)
        return arena_printf(&exchange->arena, "servers differ on what a path means that has %s", fault);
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
static const char *objection(struct session *session, const struct http_rule *rule, bool ruled)
{
    const struct inspection *inspection = session->inspection;
    struct exchange *exchange = &session->exchange;
    if (rule && rule->action == HTTP_ACTION_DENY)
        return arena_printf(&exchange->arena, "rule %td of network.http denies it, and deny beats allow",
                            rule - inspection->policy.network.http.items + 1);
    if (exchange->request.upgrade && (inspection->inspector.offline || inspection->recorder.fd >= 0))
        return "an upgraded connection cannot be recorded or replayed";
    if (rule || !(ruled || exchange->request.upgrade))
        return NULL;
    char host[HOST_PORT_SIZE];
    return arena_printf(&exchange->arena,
                        "no rule allows it; add {host: \"%s\", methods: [%s]%s} to network.http",
                        host_with_port(host, session->host, session->to.port), exchange->head->method,
                        exchange->request.upgrade ? ", upgrade: true" : "");
}

bool admit_request(struct session *session, void (*answered)(void *session, bool allow))
{
    struct exchange *exchange = &session->exchange;
    const struct network_policy *policy = &session->inspection->policy.network;
    describe(session);
    bool ruled = http_is_ruled(policy, session->host, session->to.port);
    const char *hint = ambiguity(exchange, ruled);
    const struct http_rule *rule = hint ? NULL : http_judge(policy, &exchange->request);
    if (!hint)
        hint = objection(session, rule, ruled);
    const char *stray = secrets_find_stray(&exchange->swaps, &exchange->arena, exchange->head);
    if (stray) {
        answer_refusal(session, 403, "secrets", secrets_hint(&exchange->arena, stray));
    } else if (hint) {
        answer_refusal(session, 403, "network.http", hint);
    } else if (rule && rule->action == HTTP_ACTION_ASK) {
        session->phase = PHASE_HELD;
        hold_start(&session->hold, &session->connections->holds, "request",
                   arena_printf(&exchange->arena, "%s %s", exchange->head->method, exchange->url),
                   "network.http", answered, session);
    } else {
        return true;
    }
    return false;
}
