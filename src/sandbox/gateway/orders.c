/* The gateway's orders: the policy and the sockets, as the supervisor sends them at the start. */
#include "sandbox/gateway/orders.h"

#include <errno.h>
#include <sys/prctl.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/policy/http.h"

enum {
    PROXY_VARIABLES_LIMIT = 2 << 20 /* more than execve(2) lets them have */
};

static int add_rule(struct network_rule_list *rules, struct arena *arena, const char *text, struct error *err)
{
    struct network_rule rule;
    if (network_rule_parse(&rule, arena, text, err) < 0)
        return -1;
    LIST_ADD(arena, rules, rule);
    return 0;
}

static int add_host(struct orders *orders, const struct order *order, struct error *err)
{
    struct network_host host;
    if (network_host_parse(&host, &orders->arena, order->text, order->address, err) < 0)
        return -1;
    LIST_ADD(&orders->arena, &orders->policy.hosts, host);
    return 0;
}

static int take_proxy_variables(struct orders *orders, int given, struct error *err)
{
    AUTO_FD int fd = given;
    AUTO_BUFFER struct buffer variables = {0};
    /* A core file would hold their passwords. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || buffer_read(&variables, fd, PROXY_VARIABLES_LIMIT) < 0)
        return error_set(err, errno, "receive the proxy variables");
    proxy_settings_read(&orders->proxy_settings, &orders->arena, buffer_text(&variables), variables.length);
    return 0;
}

static int take_order(struct orders *orders, const struct order *order, int fd, struct error *err)
{
    switch (order->kind) {
    case ORDER_ALLOW:
        return add_rule(&orders->policy.allow, &orders->arena, order->text, err);
    case ORDER_ASK:
        return add_rule(&orders->policy.ask, &orders->arena, order->text, err);
    case ORDER_PROXY:
        return network_proxy_parse(&orders->policy.proxy, &orders->arena, order->text, err);
    case ORDER_PROXY_VARIABLES:
        return take_proxy_variables(orders, fd, err);
    case ORDER_MAX_UPLOAD:
        orders->policy.max_upload = order->number;
        return 0;
    case ORDER_BANDWIDTH:
        orders->policy.bandwidth = order->number;
        return 0;
    case ORDER_LATENCY:
        orders->policy.latency_ms = order->number;
        return 0;
    case ORDER_DENY:
        return add_rule(&orders->policy.deny, &orders->arena, order->text, err);
    case ORDER_HOST:
        return add_host(orders, order, err);
    case ORDER_DNS:
        orders->dns = fd;
        return 0;
    case ORDER_PUBLISH:
        LIST_ADD(&orders->arena, &orders->policy.publish, order->port);
        /* fall through */
    case ORDER_LISTENER:
        LIST_ADD(&orders->arena, &orders->listeners, (struct listener){fd, order->port});
        return 0;
    case ORDER_SERVICE:
        orders->service = fd;
        return 0;
    case ORDER_SYNS:
        LIST_ADD(&orders->arena, &orders->raw_sockets, fd);
        return 0;
    case ORDER_DIAG:
        orders->diag = fd;
        return 0;
    case ORDER_NAMES:
        orders->names = fd;
        return 0;
    default:
        return error_set(err, 0, "an order of no known kind; install tooljail again");
    }
}

/* The plan is a pure function of the policy, so this one equals the supervisor's. */
static int build_plan(struct orders *orders, struct error *err)
{
    if (orders->inspector)
        orders->policy.mocks = orders->inspector->policy->mocks;
    orders->reachable = http_with_mocked_hosts(&orders->arena, &orders->policy);
    if (network_plan_build(&orders->plan, &orders->arena, &orders->reachable, err) < 0)
        return -1;
    /* Only now, since the plan gives names their addresses in the policy's order. The two may share lists. */
    network_sort(&orders->policy);
    network_sort(&orders->reachable);
    return 0;
}

int orders_receive(struct orders *out, struct inspector *inspector, int control, struct error *err)
{
    *out = (struct orders){.inspector = inspector, .dns = -1, .service = -1, .names = -1, .diag = -1};
    for (;;) {
        struct order order;
        int fd;
        ssize_t length = fd_receive(control, &order, sizeof order, &fd, 1);
        if (length != sizeof order)
            return error_set(err, length < 0 ? errno : EPROTO, "receive orders");
        if (order.kind == ORDER_START)
            return build_plan(out, err);
        if (take_order(out, &order, fd, err) < 0)
            return -1;
    }
}
