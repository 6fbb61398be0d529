/* Receives and checks the gateway's configuration. */
#include "sandbox/gateway/config.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/policy/http.h"

enum {
    PROXY_VARIABLES_LIMIT = 2 << 20 /* more than execve(2) lets them have */
};

static const struct {
    bool has_fd, is_for_inspector;
} kinds[CONFIG_KINDS] = {
    [CONFIG_DNS] = {true, false},        [CONFIG_LISTENER] = {true, false},
    [CONFIG_PUBLISH] = {true, false},    [CONFIG_INIT_SOCKET] = {true, false},
    [CONFIG_NAMES] = {true, false},      [CONFIG_RAW_SOCKET] = {true, false},
    [CONFIG_DIAG] = {true, false},       [CONFIG_PROXY_VARIABLES] = {true, false},
    [CONFIG_HTTP_POLICY] = {true, true}, [CONFIG_SECRET] = {true, true},
    [CONFIG_ROOTS] = {true, true},       [CONFIG_CA_FILE] = {true, true},
    [CONFIG_MOCK_BODY] = {true, true},   [CONFIG_RECORD] = {true, true},
    [CONFIG_REPLAY] = {true, true},      [CONFIG_CA_BUNDLE] = {true, true},
    [CONFIG_CONNECTOR] = {true, false},
};

static int add_rule(struct network_rule_list *rules, struct arena *arena, const char *text, struct error *err)
{
    struct network_rule rule;
    if (network_rule_parse(&rule, arena, text, err) < 0)
        return -1;
    LIST_ADD(arena, rules, rule);
    return 0;
}

static int add_host(struct server_config *config, const char *text, struct error *err)
{
    struct network_host host;
    char *address = arena_copy(&config->arena, text), *name = strsep(&address, "=");
    if (network_host_parse(&host, &config->arena, name, address ? address : "", err) < 0)
        return -1;
    LIST_ADD(&config->arena, &config->policy.hosts, host);
    return 0;
}

static int take_proxy_variables(struct server_config *config, int given, struct error *err)
{
    AUTO_FD int fd = given;
    AUTO_BUFFER struct buffer variables = {0};
    /* A core file would hold their passwords. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || buffer_read(&variables, fd, PROXY_VARIABLES_LIMIT) < 0)
        return error_set(err, errno, "receive the proxy variables");
    proxy_settings_read(&config->proxy_settings, &config->arena, buffer_text(&variables), variables.length);
    return 0;
}

static int apply_item(struct server_config *config, struct config_item item, struct error *err)
{
    switch (item.kind) {
    case CONFIG_ALLOW:
        return add_rule(&config->policy.allow, &config->arena, item.text, err);
    case CONFIG_ADDED_RULE:
        return add_rule(&config->added_rules, &config->arena, item.text, err);
    case CONFIG_ASK:
        return add_rule(&config->policy.ask, &config->arena, item.text, err);
    case CONFIG_DENY:
        return add_rule(&config->policy.deny, &config->arena, item.text, err);
    case CONFIG_HOST:
        return add_host(config, item.text, err);
    case CONFIG_PROXY:
        return network_proxy_parse(&config->policy.proxy, &config->arena, item.text, err);
    case CONFIG_PROXY_VARIABLES:
        return take_proxy_variables(config, item.fd, err);
    case CONFIG_MAX_UPLOAD:
        config->policy.max_upload = item.number;
        return 0;
    case CONFIG_BANDWIDTH:
        config->policy.bandwidth = item.number;
        return 0;
    case CONFIG_LATENCY:
        config->policy.latency_ms = item.number;
        return 0;
    case CONFIG_DNS:
        config->dns = item.fd;
        return 0;
    case CONFIG_PUBLISH:
        LIST_ADD(&config->arena, &config->policy.publish, (uint16_t)item.number);
        /* fall through */
    case CONFIG_LISTENER:
        LIST_ADD(&config->arena, &config->listeners,
                 (struct gateway_listener){item.fd, (uint16_t)item.number});
        return 0;
    case CONFIG_INIT_SOCKET:
        config->init_socket = item.fd;
        return 0;
    case CONFIG_RAW_SOCKET:
        LIST_ADD(&config->arena, &config->raw_sockets, item.fd);
        return 0;
    case CONFIG_DIAG:
        config->diag = item.fd;
        return 0;
    case CONFIG_CONNECTOR:
        config->connector = item.fd;
        return 0;
    case CONFIG_NAMES:
        config->names = item.fd;
        return 0;
    default:
        LIST_ADD(&config->arena, &config->inspector_files, item);
        return 0;
    }
}

static bool is_valid(const struct config_message *message, size_t length, int fd, bool for_inspector)
{
    const size_t header = offsetof(struct config_message, text);
    if (length <= header || message->text[length - header - 1] != '\0' || message->kind >= CONFIG_KINDS)
        return false;
    return kinds[message->kind].has_fd == (fd >= 0) &&
           (message->kind == CONFIG_END || kinds[message->kind].is_for_inspector == for_inspector);
}

static int take_message(struct server_config *config, const struct config_message *message, size_t length,
                        int fd, bool for_inspector, struct error *err)
{
    if (!is_valid(message, length, fd, for_inspector))
        return error_set(err, 0, "a malformed configuration; install tooljail again");
    if (message->kind == CONFIG_END)
        return 0;
    struct config_item item = {(enum config_kind)message->kind, arena_copy(&config->arena, message->text), fd,
                               message->number};
    return apply_item(config, item, err);
}

int server_config_receive(struct server_config *config, int control, bool for_inspector, struct error *err)
{
    struct config_message message;
    do {
        int fd;
        ssize_t length = fd_receive(control, &message, sizeof message, &fd, 1);
        if (length <= 0)
            return error_set(err, length < 0 ? errno : EPROTO, "receive the configuration");
        if (take_message(config, &message, (size_t)length, fd, for_inspector, err) < 0)
            return -1;
    } while (message.kind != CONFIG_END);
    return 0;
}

/* The plan is a pure function of the policy, so this one equals the supervisor's. */
int server_config_build_plan(struct server_config *config, struct error *err)
{
    if (config->inspector)
        config->policy.mocks = config->inspector->policy->mocks;
    config->reachable = http_with_mocked_hosts(&config->arena, &config->policy);
    if (network_plan_build(&config->plan, &config->arena, &config->reachable, err) < 0)
        return -1;
    /* Only now, since the plan gives names their addresses in the policy's order. The two may share lists. */
    network_sort(&config->policy);
    network_sort(&config->reachable);
    return 0;
}

int server_config_apply_added(struct server_config *config, struct error *err)
{
    for (; config->rules_applied < config->added_rules.count; config->rules_applied++) {
        const struct network_rule *rule = &config->added_rules.items[config->rules_applied];
        LIST_ADD(&config->arena, &config->policy.allow, *rule);
        LIST_ADD(&config->arena, &config->reachable.allow, *rule);
        if (network_plan_extend(&config->plan, &config->arena, rule, err) < 0)
            return -1;
    }
    return 0;
}

int server_config_extend(struct server_config *config, const struct config_message *message, size_t length,
                         int fd, struct error *err)
{
    if (take_message(config, message, length, fd, false, err) < 0)
        return -1;
    return server_config_apply_added(config, err);
}
