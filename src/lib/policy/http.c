/* What HTTP rules, mocks and secrets decide about a host or a request. */
#include "lib/policy/http.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Servers differ on whether %2f is a slash. */
enum decoding {
    READ_AS_SLASH,
    READ_AS_TEXT
};

/* Matches as a one-rule `deny` list would. The gateway may substitute one loopback address for the other. */
static bool host_matches(struct network_rule rule, const char *host, uint16_t port)
{
    if (rule.kind == NETWORK_RANGE && address_is_loopback(rule.range.first))
        rule.kind = NETWORK_LOCALHOST;
    const struct network_policy only = {.deny = {.items = &rule, .count = 1}};
    struct endpoint to = {.port = port};
    if (address_parse(&to.address, host))
        return network_check_address(&only, to, false) == NETWORK_DENIED;
    return network_check_name(&only, host, port) == NETWORK_DENIED;
}

/* As in `allow`, a rule without a port means 80 and 443. PORT 0 matches any. */
static bool host_and_port_match(struct network_rule rule, const char *host, uint16_t port)
{
    return (!port || network_rule_opens_port(&rule, port)) && host_matches(rule, host, rule.port);
}

bool http_has_rules(const struct network_policy *policy, const char *host, uint16_t port)
{
    for (size_t i = 0; i < policy->http.count; i++)
        if (host_matches(policy->http.items[i].host, host, port))
            return true;
    return false;
}

bool http_is_mocked(const struct network_policy *policy, const char *host, uint16_t port)
{
    for (size_t i = 0; i < policy->mocks.count; i++)
        if (host_and_port_match(policy->mocks.items[i].host, host, port))
            return true;
    return false;
}

bool http_is_secret_host(const struct secret *secret, const char *host, uint16_t port)
{
    for (size_t i = 0; i < secret->hosts.count; i++)
        if (host_and_port_match(secret->hosts.items[i], host, port))
            return true;
    return false;
}

/* The byte that the escape at TEXT stands for, or -1 if there is none. */
static int escaped_byte(const char *text)
{
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
}

/* The percent-decoded path of TARGET. In npm's /@scope%2fname, %2f is a slash in either mode. */
static char *decode_path(const char *target, enum decoding decoding)
{
    char *path = memory_alloc(strlen(target) + 1), *end = path;
    const char *segment = path;
    for (const char *at = target; *at && *at != '?'; at++) {
        int byte = escaped_byte(at);
        if (byte == '/' && decoding == READ_AS_TEXT && *segment != '@')
            end = stpcpy(end, "%2f");
        else if (byte == 0)
            *end++ = '\1'; /* still a control character, but not the end of the string */
        else
            *end++ = (char)(byte < 0 ? *at : byte);
        at += byte < 0 ? 0 : 2;
        segment = end[-1] == '/' ? end : segment;
    }
    return path;
}

const char *http_target_error(const char *target)
{
    for (const char *at = target; *at && *at != '?'; at++)
        if (*at == '%' && escaped_byte(at) < 0)
            return "a % that starts no escape";
    if (strchr(target, '#'))
        return "a #";
    AUTO_FREE char *path = decode_path(target, READ_AS_SLASH);
    for (const char *at = path; *at; at++) {
        if (iscntrl((unsigned char)*at) || strchr("\\;?#", *at))
            return "a control character, a backslash, a semicolon, or an escaped ? or #";
        if (escaped_byte(at) >= 0)
            return "an escape within an escape";
        if (*at != '/')
            continue;
        size_t length = strcspn(at + 1, "/");
        if (at[1] == '/' || (length && length <= 2 && strspn(at + 1, ".") == length))
            return "an empty name, a . or a ..";
    }
    return NULL;
}

/* `*` matches any text. Only the latest is retried, so a hostile TEXT cannot make this exponential. */
static bool text_matches(const char *pattern, const char *text, bool any_case)
{
    const char *retry_pattern = NULL, *retry_text = NULL;
    while (*text) {
        if (*pattern == '*') {
            retry_pattern = ++pattern;
            retry_text = text;
        } else if (*pattern == *text || (any_case && strncasecmp(pattern, text, 1) == 0)) {
            pattern++, text++;
        } else if (retry_pattern) {
            pattern = retry_pattern;
            text = ++retry_text;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool path_matches(const char *pattern, const char *target, enum decoding decoding, bool any_case)
{
    AUTO_FREE char *wanted = decode_path(pattern, decoding), *path = decode_path(target, decoding);
    return text_matches(wanted, path, any_case);
}

/* An `allow` rule must match however a server decodes the path. For any other, one way is enough. */
static bool rule_has_path(const struct http_rule *rule, const char *target)
{
    bool allows = rule->action == HTTP_ACTION_ALLOW;
    for (size_t i = 0; i < rule->paths.count; i++) {
        int decodings = path_matches(rule->paths.items[i], target, READ_AS_SLASH, !allows) +
                        path_matches(rule->paths.items[i], target, READ_AS_TEXT, !allows);
        if (decodings > allows)
            return true;
    }
    return rule->paths.count == 0;
}

static bool rule_has_method(const struct http_rule *rule, const char *method)
{
    return rule->methods.count == 0 || string_list_has(&rule->methods, method);
}

const struct http_rule *http_match(const struct network_policy *policy, const struct http_request *request)
{
    const struct http_rule *strongest = NULL;
    bool may_upgrade = false;
    for (size_t i = 0; i < policy->http.count; i++) {
        const struct http_rule *rule = &policy->http.items[i];
        if (!host_matches(rule->host, request->host, request->port) ||
            !rule_has_method(rule, request->method) || !rule_has_path(rule, request->target))
            continue;
        may_upgrade |= rule->upgrade;
        if (!strongest || http_action_overrides(rule->action, strongest->action))
            strongest = rule;
    }
    bool denied = strongest && strongest->action == HTTP_ACTION_DENY;
    return request->upgrade && !may_upgrade && !denied ? NULL : strongest;
}

static bool mock_has_target(const struct mock *mock, const char *target)
{
    if (!mock->path)
        return true;
    const char *wanted = strchr(mock->path, '?');
    return path_matches(mock->path, target, READ_AS_SLASH, false) &&
           (!wanted || text_matches(wanted, strchrnul(target, '?'), false));
}

const struct mock *http_find_mock(const struct network_policy *policy, const struct http_request *request)
{
    for (size_t i = 0; i < policy->mocks.count; i++) {
        const struct mock *mock = &policy->mocks.items[i];
        if (host_and_port_match(mock->host, request->host, request->port) &&
            (!mock->method || strcmp(mock->method, request->method) == 0) &&
            mock_has_target(mock, request->target))
            return mock;
    }
    return NULL;
}

const struct mock_reply *http_mock_reply(const struct mock *mock, size_t turn)
{
    size_t count = mock->replies.count;
    if (count == 0)
        return &mock->only;
    return &mock->replies.items[turn < count ? turn : count - 1];
}

struct network_policy http_with_mocked_hosts(struct arena *arena, const struct network_policy *policy)
{
    struct network_policy wider = *policy;
    if (policy->mocks.count == 0)
        return wider;
    wider.allow = (struct network_rule_list){0};
    for (size_t i = 0; i < policy->allow.count; i++)
        LIST_ADD(arena, &wider.allow, policy->allow.items[i]);
    for (size_t i = 0; i < policy->mocks.count; i++)
        LIST_ADD(arena, &wider.allow, policy->mocks.items[i].host);
    return wider;
}

bool http_is_token(const char *text)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || (*at && strchr("!#$%&'*+-.^_`|~", *at)))
        at++;
    return at > text && !*at;
}

bool http_is_header_value(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return false;
    return true;
}
