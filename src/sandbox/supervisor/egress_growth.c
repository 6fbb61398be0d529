/* What a session's network gains after its start: published ports, and rules of `allow`. */
#include "sandbox/supervisor/egress_growth.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/protocol.h"

enum {
    INIT_TIMEOUT_MS = 10000
};

static struct network_request request_for(enum network_action action, struct address address)
{
    struct network_request request = {.action = action, .family = address_family(address)};
    size_t skipped = request.family == AF_INET ? ADDRESS_IPV4_OFFSET / 8 : 0;
    memcpy(request.address, address.bytes + skipped, sizeof address.bytes - skipped);
    return request;
}

/* Each of the two SOCKETS is -1 unless init has sent it. */
static int ask_init(const struct egress *egress, struct network_request request, int sockets[2],
                    struct error *err)
{
    struct pollfd line = {.fd = egress->init_socket, .events = POLLIN};
    sockets[0] = sockets[1] = -1;
    if (fd_send(line.fd, &request, sizeof request, NULL, 0) < 0)
        return error_set(err, errno, "reach the session's init");
    if (TEMP_FAILURE_RETRY(poll(&line, 1, INIT_TIMEOUT_MS)) <= 0) {
        /* A late reply would be taken for that of the next request. */
        shutdown(line.fd, SHUT_RDWR);
        return error_set(err, ETIMEDOUT, "hear from the session's init");
    }
    struct error reply;
    ssize_t length = fd_receive(line.fd, &reply, sizeof reply, sockets, 2);
    if (length != sizeof reply)
        return error_set(err, length < 0 ? errno : EPIPE, "hear from the session's init");
    if (!reply.message[0])
        return 0;
    *err = reply;
    err->message[sizeof err->message - 1] = '\0';
    return -1;
}

static const struct config_item *item_at(const struct egress *egress, size_t index)
{
    return index < egress->items.count ? &egress->items.items[index]->item : NULL;
}

static size_t count_items(const struct egress *egress, enum config_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < egress->items.count; i++)
        count += item_at(egress, i)->kind == kind;
    return count;
}

static uint16_t bound_port(int fd)
{
    union socket_address address = {.any.sa_family = AF_INET};
    if (getsockname(fd, &address.any, &(socklen_t){sizeof address}) < 0)
        return 0;
    return endpoint_from_socket(&address.any).port;
}

static const struct config_item *find_published(const struct egress *egress, uint16_t port)
{
    const struct config_item *item;
    for (size_t i = 0; (item = item_at(egress, i)); i++)
        if (item->kind == CONFIG_PUBLISH && item->number == port)
            return item;
    return NULL;
}

/* A gateway that relays needs a sock_diag socket of its own. */
static int provide_diag(struct egress *egress, struct error *err)
{
    int sockets[2];
    if (count_items(egress, CONFIG_DIAG))
        return 0;
    if (ask_init(egress, request_for(NETWORK_OPEN_DIAG, ADDRESS_LOOPBACK_IPV4), sockets, err) < 0)
        return -1;
    egress_add(egress, (struct config_item){CONFIG_DIAG, "", sockets[0], 0});
    return 0;
}

int egress_publish(struct egress *egress, uint16_t port, uint16_t *host_port, struct egress_audit audit,
                   struct error *err)
{
    const struct config_item *known = find_published(egress, port);
    if (known && *host_port && *host_port != bound_port(known->fd))
        return error_set(err, 0, "port %u is published already, at 127.0.0.1:%u", port,
                         bound_port(known->fd));
    if (known) {
        *host_port = bound_port(known->fd);
        return 0;
    }
    if (port == 0)
        return error_set(err, 0, "the port to publish must be from 1 to 65535");
    if (network_plan_takes_port(egress->classifier.plan, port))
        return error_set(err, 0,
                         "network.allow takes port %u on the session's loopback, for a loopback address, a "
                         "wildcard or a range; publish another port",
                         port);
    if (count_items(egress, CONFIG_PUBLISH) >= EGRESS_PUBLISH_LIMIT)
        return error_set(err, 0, "a session can publish %d ports", EGRESS_PUBLISH_LIMIT);
    AUTO_FD int listener = egress_listen(host_port);
    if (listener < 0) {
        error_format(err, errno, "listen on 127.0.0.1:%u", *host_port);
        return error_advise(err, "choose a port of the host's that is free, and 1024 or above");
    }
    if (provide_diag(egress, err) < 0 || audit.record(audit.owner, err) < 0)
        return -1;
    egress_add(egress, (struct config_item){CONFIG_PUBLISH, "", fd_take(&listener), port});
    return 0;
}

json_t *egress_published(const struct egress *egress)
{
    json_t *ports = json_array();
    const struct config_item *item;
    for (size_t i = 0; (item = item_at(egress, i)); i++)
        if (item->kind == CONFIG_PUBLISH)
            json_array_append_new(
                ports, json_pack("{si si}", "port", (int)item->number, "host_port", bound_port(item->fd)));
    return ports;
}

/* The sockets that init has opened for a rule, until the gateway is given them. */
struct opened {
    int listeners[NETWORK_LISTENER_LIMIT];
    size_t count;
    int raw[NETWORK_RAW_SOCKETS];
};

static void opened_close(struct opened *opened)
{
    for (size_t i = 0; i < opened->count; i++)
        fd_close(&opened->listeners[i]);
    for (size_t i = 0; i < COUNT(opened->raw); i++)
        fd_close(&opened->raw[i]);
}

/* Only for a moment, or a server of the tool's could share the port, and get half of the connections. */
static void share_port(const struct egress *egress, uint16_t port, int shares)
{
    const struct config_item *item;
    for (size_t i = 0; (item = item_at(egress, i)); i++)
        if (item->kind == CONFIG_LISTENER && bound_port(item->fd) == port)
            setsockopt(item->fd, SOL_SOCKET, SO_REUSEPORT, &shares, sizeof shares);
}

static int open_listener(struct egress *egress, struct opened *opened, struct endpoint at, struct error *err)
{
    struct network_request request = request_for(NETWORK_LISTEN, at.address);
    request.port = at.port;
    int sockets[2];
    bool is_broad = address_is_any(at.address);
    if (is_broad)
        share_port(egress, at.port, true);
    int result = ask_init(egress, request, sockets, err);
    if (is_broad)
        share_port(egress, at.port, false);
    if (result < 0 && err->code == EADDRINUSE)
        return error_advise(err, "a process of the session has that port; stop it, or move it to another");
    if (result < 0)
        return -1;
    setsockopt(sockets[0], SOL_SOCKET, SO_REUSEPORT, &(int){false}, sizeof(int));
    opened->listeners[opened->count++] = sockets[0];
    int *raw = &opened->raw[request.family == AF_INET6];
    fd_close(raw);
    *raw = sockets[1];
    return 0;
}

static int add_route(const struct egress *egress, struct range range, struct error *err)
{
    struct network_request request = request_for(NETWORK_ADD_ROUTE, range.first);
    request.prefix_length = (uint16_t)(range.bits - (request.family == AF_INET ? ADDRESS_IPV4_OFFSET : 0));
    return ask_init(egress, request, (int[2]){0}, err);
}

/* None of this lets a connection out: the gateway has yet to get the rule. */
static int prepare_jail(struct egress *egress, struct opened *opened, const struct network_plan *wider,
                        struct error *err)
{
    const struct network_plan *plan = egress->classifier.plan;
    const struct config_item *item;
    for (size_t i = 0; (item = item_at(egress, i)); i++)
        if (item->kind == CONFIG_PUBLISH && network_plan_takes_port(wider, (uint16_t)item->number))
            return error_set(err, 0,
                             "port %d is published, and this rule would take it on the session's loopback",
                             (int)item->number);
    for (size_t i = plan->listeners.count; i < wider->listeners.count; i++)
        if (open_listener(egress, opened, wider->listeners.items[i], err) < 0)
            return -1;
    for (size_t i = plan->routes.count; i < wider->routes.count; i++)
        if (add_route(egress, wider->routes.items[i], err) < 0)
            return -1;
    return provide_diag(egress, err);
}

static int socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* One raw socket gets all the SYNs of its family. Where the start had no need of one, it has a placeholder.
 */
static bool has_raw_socket(const struct egress *egress, int family)
{
    const struct config_item *item;
    for (size_t i = 0; (item = item_at(egress, i)); i++)
        if (item->kind == CONFIG_RAW_SOCKET && socket_option(item->fd, SO_TYPE) == SOCK_RAW &&
            socket_option(item->fd, SO_DOMAIN) == family)
            return true;
    return false;
}

static void hand_over(struct egress *egress, struct opened *opened, const char *rule)
{
    egress_add(egress, (struct config_item){CONFIG_ADDED_RULE, rule, -1, 0});
    for (size_t i = 0; i < opened->count; i++)
        egress_add(egress, (struct config_item){CONFIG_LISTENER, "", fd_take(&opened->listeners[i]), 0});
    for (size_t i = 0; i < COUNT(opened->raw); i++)
        if (opened->raw[i] >= 0 && !has_raw_socket(egress, socket_option(opened->raw[i], SO_DOMAIN)))
            egress_add(egress, (struct config_item){CONFIG_RAW_SOCKET, "", fd_take(&opened->raw[i]), 0});
}

/* Observers may be reading the present policy and plan, so those are replaced, and never changed. */
static int widen_classifier(struct egress *egress, const char *text, struct error *err)
{
    struct arena *arena = &egress->arena;
    struct network_policy *policy = arena_alloc(arena, sizeof *policy);
    struct network_plan *plan = arena_alloc(arena, sizeof *plan);
    struct network_rule rule;
    *policy = *egress->classifier.policy;
    *plan = *egress->classifier.plan;
    if (egress->classifier.policy == egress->policy) {
        policy->allow = (struct network_rule_list){0};
        for (size_t i = 0; i < egress->policy->allow.count; i++)
            LIST_ADD(arena, &policy->allow, egress->policy->allow.items[i]);
    }
    if (network_rule_parse(&rule, arena, text, err) < 0 || network_plan_extend(plan, arena, &rule, err) < 0)
        return -1;
    LIST_ADD(arena, &policy->allow, rule);
    egress->classifier.policy = policy;
    egress->classifier.plan = plan;
    return 0;
}

static bool is_allowed_already(const struct network_policy *policy, const char *text)
{
    char known[NETWORK_RULE_SIZE];
    for (size_t i = 0; i < policy->allow.count; i++)
        if (strcmp(network_rule_format(known, &policy->allow.items[i]), text) == 0)
            return true;
    return false;
}

static int check_rule(const struct egress *egress, const struct network_rule *rule, struct error *err)
{
    const struct network_rule_list *deny = &egress->policy->deny;
    char text[NETWORK_RULE_SIZE];
    for (size_t i = 0; i < deny->count; i++)
        if (network_rule_denies_all(&deny->items[i], rule))
            return error_set(err, 0, "network.deny has %s, and deny beats allow",
                             network_rule_format(text, &deny->items[i]));
    if (count_items(egress, CONFIG_ADDED_RULE) >= EGRESS_ADDED_RULE_LIMIT)
        return error_set(err, 0, "a session can be given %d rules", EGRESS_ADDED_RULE_LIMIT);
    return 0;
}

int egress_allow(struct egress *egress, const char *text, struct egress_audit audit, struct error *err)
{
    AUTO_ARENA struct arena trial = {0};
    __attribute__((cleanup(opened_close))) struct opened opened = {.raw = {-1, -1}};
    struct network_plan wider = *egress->classifier.plan;
    struct network_rule rule;
    if (network_rule_parse(&rule, &trial, text, err) < 0 || check_rule(egress, &rule, err) < 0)
        return -1;
    if (is_allowed_already(egress->classifier.policy, text))
        return 0;
    if (network_plan_extend(&wider, &trial, &rule, err) < 0 ||
        prepare_jail(egress, &opened, &wider, err) < 0 || audit.record(audit.owner, err) < 0 ||
        widen_classifier(egress, text, err) < 0)
        return -1;
    hand_over(egress, &opened, text);
    return 0;
}

/* The gateway is not trusted. It gets what Landlock would give it, had the start known of these ports. */
static bool may_connect(const struct egress *egress, struct connect_order order)
{
    if (order.in_jail)
        return address_is_loopback(order.to.address) && find_published(egress, order.to.port);
    const struct network_rule_list *allow = &egress->classifier.policy->allow;
    for (size_t i = egress->policy->allow.count; !egress->is_offline && i < allow->count; i++)
        if (network_rule_opens_port(&allow->items[i], order.to.port))
            return true;
    return false;
}

/* Sets errno. */
static int begin_connect(const struct egress *egress, struct connect_order order)
{
    union socket_address to;
    socklen_t length = endpoint_to_socket(&to, order.to);
    int sockets[2];
    struct error err;
    if (!may_connect(egress, order)) {
        errno = EACCES;
        return -1;
    }
    if (!order.in_jail)
        sockets[0] = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    else if (ask_init(egress, request_for(NETWORK_OPEN_TCP, order.to.address), sockets, &err) < 0)
        errno = err.code;
    AUTO_FD int fd = sockets[0];
    if (fd < 0 || (connect(fd, &to.any, length) < 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

void egress_serve_connector(void *owner)
{
    struct egress *egress = owner;
    struct connect_order order;
    ssize_t length = recv(egress->connector.fd, &order, sizeof order, MSG_TRUNC);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length != sizeof order) {
        fd_close(&egress->connector.fd);
        return;
    }
    AUTO_FD int fd = begin_connect(egress, order);
    int code = fd < 0 ? errno : 0;
    /* Our end never blocks, and the gateway must not wait for a reply that was lost. */
    if (fd_send(egress->connector.fd, &code, sizeof code, &fd, fd >= 0) < 0)
        fd_close(&egress->connector.fd);
}
