/* Decides which connections are inspected, and keeps the others from passing for one of those. */
#include "sandbox/gateway/http/http_connection.h"

#include <string.h>

static bool is_wanted(const struct inspection *inspection, const char *host, uint16_t port)
{
    return inspection->inspector.offline || inspection->recorder.fd >= 0 ||
           http_has_rules(&inspection->policy.network, host, port) ||
           secrets_have_host(&inspection->secrets, host, port);
}

static bool is_open(enum network_verdict verdict)
{
    return verdict == NETWORK_ALLOWED || verdict == NETWORK_ASK;
}

/* A connection that the policy refuses is left to the plain relay, which reaches the same verdict. */
static bool is_taken(const struct inspection *inspection, enum network_verdict verdict, const char *host,
                     uint16_t port)
{
    if (verdict != NETWORK_DENIED && http_is_mocked(&inspection->policy.network, host, port))
        return true;
    return is_open(verdict) && is_wanted(inspection, host, port);
}

/* Whether the rules let some request reach HOST unasked. Tries each rule's first method and path. */
static bool has_allowed_request(const struct network_policy *policy, const char *host, uint16_t port)
{
    for (const struct http_rule *rule = policy->http.items; rule < policy->http.items + policy->http.count;
         rule++) {
        struct http_request request = {.host = host, .port = port, .method = "GET", .target = "/"};
        if (rule->methods.count)
            request.method = rule->methods.items[0];
        if (rule->paths.count)
            request.target = rule->paths.items[0];
        const struct http_rule *strongest = http_match(policy, &request);
        if (strongest && strongest->action == HTTP_ACTION_ALLOW)
            return true;
    }
    return false;
}

static bool is_for_name(const struct network_rule *rule, const char *host)
{
    return rule->kind == NETWORK_NAME && strcmp(rule->name, host) == 0;
}

/* Whether only a wildcard stands for HOST, so that its name can carry data out. */
static bool is_chosen_by_tool(const struct network_policy *rules, const struct network_rule_list *allow,
                              const char *host)
{
    for (size_t i = 0; i < allow->count; i++)
        if (is_for_name(&allow->items[i], host))
            return false;
    for (size_t i = 0; i < rules->http.count; i++)
        if (is_for_name(&rules->http.items[i].host, host))
            return false;
    return !address_parse(&(struct address){0}, host);
}

static bool restricts_requests(const struct network_policy *policy)
{
    for (size_t i = 0; i < policy->http.count; i++) {
        const struct http_rule *rule = &policy->http.items[i];
        if (rule->action != HTTP_ACTION_ALLOW || rule->methods.count || rule->paths.count)
            return true;
    }
    return false;
}

/* A request that the rules refuse must cause no lookup and no connection. A mock needs neither. */
static bool may_dial(struct inspector *self, struct connections *connections, struct endpoint to,
                     const char *host)
{
    const struct inspection *inspection = (struct inspection *)self;
    enum network_verdict verdict = connections_evaluate(connections, to);
    if (!is_taken(inspection, verdict, host, to.port))
        return true;
    if (self->offline || verdict != NETWORK_ALLOWED || http_is_mocked(self->policy, host, to.port))
        return false;
    if (!http_has_rules(self->policy, host, to.port) || !restricts_requests(self->policy))
        return true;
    return !is_chosen_by_tool(self->policy, &connections->policy->allow, host) &&
           has_allowed_request(self->policy, host, to.port);
}

static bool take(struct inspector *self, struct connections *connections, int fd,
                 const struct tool_socket *socket, const char *host)
{
    struct inspection *inspection = (struct inspection *)self;
    enum network_verdict verdict = connections_evaluate(connections, socket->remote);
    if (!is_taken(inspection, verdict, host, socket->remote.port))
        return false;
    http_connection_start(inspection, connections, fd, socket, host, is_open(verdict));
    return true;
}

static bool filter(struct inspector *self, struct reporter *reporter, const char *host, uint16_t port,
                   const uint8_t *bytes, size_t length)
{
    const struct inspection *inspection = (struct inspection *)self;
    char target[HOST_PORT_SIZE];
    host_with_port(target, host, port);
    if (http_has_rules(self->policy, host, port)) {
        reporter_request(
            reporter, "network.http", target,
            "this host has rules, and was named on a connection to an address; connect by its name");
        return false;
    }
    AUTO_ARENA struct arena arena = {0};
    struct secret_replacers replacers;
    secrets_prepare(&replacers, &arena, &inspection->secrets, host, port, false);
    replacer_bytes(&replacers.detect, memcpy(arena_alloc(&arena, length), bytes, length), length);
    if (replacers.detect.found)
        reporter_request(reporter, "secrets", target, secrets_hint(&arena, replacers.detect.found));
    return !replacers.detect.found;
}

static void sweep(struct inspector *self)
{
    struct inspection *inspection = (struct inspection *)self;
    for (struct http_connection *each = LIST_FIRST(&inspection->connections); each;
         each = LIST_NEXT(each, link))
        http_connection_sweep(each);
}

static void close_all(struct inspector *self)
{
    struct inspection *inspection = (struct inspection *)self;
    for (struct http_connection *each = LIST_FIRST(&inspection->connections), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        http_connection_close(each);
    }
}

static int create(struct server_config *config, struct error *err)
{
    struct inspection *inspection = memory_alloc(sizeof *inspection);
    inspection->inspector = (struct inspector){.policy = &inspection->policy.network,
                                               .may_dial = may_dial,
                                               .take = take,
                                               .filter = filter,
                                               .sweep = sweep,
                                               .close = close_all};
    config->inspector = &inspection->inspector;
    return inspection_set_up(inspection, config, err);
}

int (*const inspector_create)(struct server_config *config, struct error *err) = create;
