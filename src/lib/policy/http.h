/* The parts of a policy that look inside HTTP (rules, mocks and secrets), and what they decide. All pure. */
#pragma once

#include "lib/policy/policy.h"

enum http_action {
    HTTP_ACTION_ALLOW,
    HTTP_ACTION_ASK,
    HTTP_ACTION_DENY
};

/* Of two rules that match, `deny` wins over the others, and `ask` over `allow`. */
static inline bool http_action_overrides(enum http_action action, enum http_action other)
{
    return action != other && (action == HTTP_ACTION_DENY || other == HTTP_ACTION_ALLOW);
}

/* An empty list matches anything. */
struct http_rule {
    struct network_rule host; /* with no port: every port */
    struct string_list methods, paths;
    enum http_action action;
    bool upgrade;
};

struct mock_reply {
    uint64_t status; /* 0: 200 */
    struct variable_list headers;
    const char *body, *file; /* at most one */
    uint64_t delay_ms;
    bool drop;
};

struct mock {
    struct network_rule host;  /* with no port: 80 and 443 */
    const char *method, *path; /* NULL matches anything */
    struct mock_reply only;    /* unless there are `replies` */
    LIST(struct mock_reply) replies;
};

struct secret {
    const char *name;
    const char *from_env, *from_file; /* exactly one */
    struct network_rule_list hosts;   /* with no port: 80 and 443 */
};

/* A request as the rules see it. HOST is a name from host_parse, or an address from address_format. */
struct http_request {
    const char *host;
    uint16_t port;
    const char *method, *target; /* the path and the query, as they were sent */
    bool upgrade;
};

/* Whether a rule of `network.http` names this host. If so, a request that no rule allows is refused. */
bool http_has_rules(const struct network_policy *policy, const char *host, uint16_t port);
bool http_is_mocked(const struct network_policy *policy, const char *host, uint16_t port);
bool http_is_secret_host(const struct secret *secret, const char *host, uint16_t port);

/* Why TARGET is ambiguous, so that a server might read another path than the rules do; or NULL. */
const char *http_target_error(const char *target);
/* The strongest rule that matches REQUEST, or NULL. Its target must have passed http_target_error. */
const struct http_rule *http_match(const struct network_policy *policy, const struct http_request *request);
/* The first mock that matches REQUEST, or NULL. */
const struct mock *http_find_mock(const struct network_policy *policy, const struct http_request *request);
/* The reply after TURN earlier requests. The last reply repeats. */
const struct mock_reply *http_mock_reply(const struct mock *mock, size_t turn);

/* POLICY with each mocked host allowed too. This is for the jail's connections, not for the gateway's. */
struct network_policy http_with_mocked_hosts(struct arena *arena, const struct network_policy *policy);

/* Whether TEXT can be a header's name, or its value. */
bool http_is_token(const char *text);
bool http_is_header_value(const char *text);
