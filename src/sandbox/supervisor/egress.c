/* The supervisor's side of the gateway: starts it on the first packet, and takes its reports. */
#include "sandbox/supervisor/egress.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "sandbox/supervisor/egress_growth.h"
#include "sandbox/supervisor/gateway_config.h"

enum {
    REPORTS_PER_TURN = 64, /* so that a flood cannot starve the limits' watches */
    CATCH_UP_TURNS = 64,   /* for more reports than the socket holds */
    TIMEOUT_SECONDS = 10   /* without a report, once the jail is dead */
};

static struct gateway_item *keep_item(struct egress *egress, struct config_item item)
{
    struct gateway_item *kept = arena_alloc(&egress->arena, sizeof *kept);
    *kept = (struct gateway_item){.item = item, .first_packet.fd = -1};
    kept->item.text = arena_copy(&egress->arena, item.text);
    LIST_ADD(&egress->arena, &egress->items, kept);
    return kept;
}

static void close_sockets(struct egress *egress)
{
    for (size_t i = 0; i < egress->items.count; i++) {
        egress->items.items[i]->first_packet.fd = -1;
        fd_close(&egress->items.items[i]->item.fd);
    }
}

int egress_listen(uint16_t *port)
{
    const int on = 1;
    union socket_address address;
    socklen_t length = endpoint_to_socket(&address, (struct endpoint){ADDRESS_LOOPBACK_IPV4, *port});
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &address.any, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &length) < 0)
        return -1;
    *port = endpoint_from_socket(&address.any).port;
    return fd_take(&fd);
}

static int publish(struct egress *egress, uint16_t port, struct error *err)
{
    for (size_t i = 0; i < egress->items.count; i++)
        if (egress->items.items[i]->item.number == port)
            return 0;
    int fd = egress_listen(&port);
    if (fd < 0) {
        error_format(err, errno, "network.publish: listen on 127.0.0.1:%u", port);
        return error_advise(err, "publish a port that is free, and 1024 or above");
    }
    keep_item(egress, (struct config_item){CONFIG_PUBLISH, "", fd, port});
    return 0;
}

int egress_create(struct egress **out, const struct network_policy *policy, const struct network_plan *plan,
                  const char *gateway, int proxy_variables, struct error *err)
{
    struct egress *egress = *out = memory_alloc(sizeof *egress);
    egress->classifier =
        (struct connect_classifier){.policy = policy, .plan = plan, .jail_diag = -1, .names = -1};
    egress->policy = policy;
    egress->program = arena_copy(&egress->arena, gateway);
    egress->proxy_variables = proxy_variables;
    egress->control.fd = egress->connector.fd = egress->init_socket = -1;
    for (size_t i = 0; i < policy->publish.count; i++)
        if (publish(egress, policy->publish.items[i], err) < 0)
            return -1;
    if ((plan->more_names || plan->grows) &&
        (egress->classifier.names = memfd_create("tooljail-names", MFD_CLOEXEC)) < 0)
        return error_set(err, errno, "create the table of host names");
    return 0;
}

const char *egress_proxy_source(const struct egress *egress)
{
    if (egress->classifier.policy->proxy.host)
        return "policy";
    return egress->proxy_variables >= 0 ? "environment" : NULL;
}

/* The gateway inherits only its socket. In a session of its own, it gets no Ctrl-C, which is for the tool. */
int egress_spawn(struct egress *egress, struct error *err)
{
    AUTO_FD int theirs = -1;
    if (fd_socket_pair(SOCK_SEQPACKET, &egress->control.fd, &theirs) < 0)
        return error_set(err, errno, "open a line to the gateway");
    pid_t gateway =
        process_spawn(&(struct process_spec){.argv = (const char *[]){egress->program, NULL},
                                             .fds = {GATEWAY_CONTROL_FD + 1, {-1, -1, -1, theirs}},
                                             .directory = "/",
                                             .new_session = true});
    if (gateway < 0)
        return error_set(err, errno, "start %s", egress->program);
    egress->gateway = gateway;
    return 0;
}

static int launch(struct egress *egress, struct error *err)
{
    if (!egress->gateway && egress_spawn(egress, err) < 0)
        return -1;
    struct gateway_config config = GATEWAY_CONFIG_EMPTY;
    gateway_config_add_network(&config, egress->policy);
    AUTO_FD int connector = -1;
    if (egress->init_socket >= 0) {
        if (fd_socket_pair(SOCK_SEQPACKET, &egress->connector.fd, &connector) < 0 ||
            fcntl(egress->connector.fd, F_SETFL, O_NONBLOCK) < 0)
            return error_set(err, errno, "open a line to the gateway");
        gateway_config_add(&config, CONFIG_CONNECTOR, "", connector, 0);
    }
    if (egress->proxy_variables >= 0)
        gateway_config_add(&config, CONFIG_PROXY_VARIABLES, "", egress->proxy_variables, 0);
    if (egress->classifier.names >= 0)
        gateway_config_add(&config, CONFIG_NAMES, "", egress->classifier.names, 0);
    for (; egress->items_sent < egress->items.count; egress->items_sent++)
        LIST_ADD(&config.arena, &config, egress->items.items[egress->items_sent]->item);
    int result = gateway_config_send(&config, egress->control.fd, err);
    arena_free(&config.arena); /* The descriptors stay EGRESS's. */
    /* From here on the gateway may be waiting for us, so we never wait for it. */
    if (result == 0 && fcntl(egress->control.fd, F_SETFL, O_NONBLOCK) < 0)
        return error_set(err, errno, "configure the gateway");
    return result;
}

/* Returns the gateway's wait status. */
static int stop(struct egress *egress)
{
    int status = 0;
    if (egress->gateway) {
        kill(egress->gateway, SIGKILL);
        status = process_wait(egress->gateway);
    }
    egress->gateway = 0;
    fd_close(&egress->control.fd);
    fd_close(&egress->connector.fd);
    return MAX(status, 0);
}

static void fail(struct egress *egress, const struct error *err)
{
    stop(egress);
    egress->hooks.failed(egress->hooks.owner, err);
}

static void on_first_packet(void *owner)
{
    struct egress *egress = owner;
    struct error err;
    egress->is_launched = true;
    int result = launch(egress, &err);
    for (size_t i = 0; i < egress->items.count; i++)
        egress->items.items[i]->first_packet.fd = -1;
    /* A session needs its listeners to add others beside them. */
    if (egress->init_socket < 0)
        close_sockets(egress);
    if (result < 0)
        fail(egress, &err);
}

static int take_report(struct egress *egress, struct gateway_report *report, struct error *err)
{
    const struct egress_hooks *hooks = &egress->hooks;
    struct egress_call *call =
        hooks->find_call ? hooks->find_call(hooks->owner, report->call) : &egress->call;
    call->traffic->sent_bytes += report->traffic.sent_bytes;
    call->traffic->received_bytes += report->traffic.received_bytes;
    if (report->kind == REPORT_FAILED)
        return error_set(err, 0, "the gateway failed: %.*s", (int)sizeof report->failure, report->failure);
    if (report->kind == REPORT_DONE && egress->finishing)
        stop(egress);
    else if (report->kind == REPORT_OPENED && hooks->opened)
        hooks->opened(hooks->owner, report->call);
    else if (report->kind == REPORT_SETTLED && hooks->settled)
        hooks->settled(hooks->owner, report->call);
    else
        return egress_call_take(call, report, err);
    return 0;
}

static int explain_end(int status, struct error *err)
{
    if (WIFSIGNALED(status))
        return error_set(err, 0, "the gateway died of signal %d", WTERMSIG(status));
    return error_set(err, 0, "the gateway ended early, with status %d", WEXITSTATUS(status));
}

static int take_reports(struct egress *egress, struct error *err)
{
    for (int i = 0; i < REPORTS_PER_TURN && egress->gateway; i++) {
        struct gateway_report report;
        /* With no room for descriptors, the kernel drops any that were sent along. */
        ssize_t length = recv(egress->control.fd, &report, sizeof report, MSG_DONTWAIT | MSG_TRUNC);
        /* ECONNRESET means that our messages were left unread. It comes once, ahead of the last reports. */
        if (length < 0 && (errno == EAGAIN || errno == ECONNRESET))
            return 0;
        if (length <= 0)
            return explain_end(stop(egress), err);
        if (length != sizeof report)
            return error_set(err, 0, "the gateway sent a report of the wrong size; install tooljail again");
        egress->reported_us = clock_now_us();
        if (take_report(egress, &report, err) < 0)
            return -1;
    }
    return 0;
}

/* Any other failure to send means that the gateway is gone, which its reports will show. */
static void send_backlog(struct egress *egress)
{
    bool has_room = egress->is_launched && egress->gateway;
    while (has_room && egress->items_sent < egress->items.count) {
        const struct config_item *item = &egress->items.items[egress->items_sent]->item;
        has_room = gateway_config_send_item(item, egress->control.fd) == 0 || errno != EAGAIN;
        egress->items_sent += has_room;
    }
    while (has_room && egress->commands.count) {
        struct gateway_command *first = egress->commands.items;
        has_room = send(egress->control.fd, first, sizeof *first, MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
        if (has_room)
            memmove(first, first + 1, --egress->commands.count * sizeof *first);
    }
    egress->control.events = has_room || !egress->is_launched ? POLLIN : POLLIN | POLLOUT;
}

static void on_control(void *owner)
{
    struct error err;
    if (take_reports(owner, &err) < 0)
        fail(owner, &err);
    send_backlog(owner);
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

void egress_catch_up(struct egress *egress)
{
    for (int turn = 0; turn < CATCH_UP_TURNS && egress->gateway && is_readable(egress->control.fd); turn++)
        on_control(egress);
}

static bool is_from_jail(enum config_kind kind)
{
    return kind == CONFIG_DNS || kind == CONFIG_LISTENER || kind == CONFIG_RAW_SOCKET;
}

static void await_first_packet(struct egress *egress, struct gateway_item *kept)
{
    if (!is_from_jail(kept->item.kind) && kept->item.kind != CONFIG_PUBLISH)
        return;
    kept->first_packet =
        (struct watch){.fd = kept->item.fd, .events = POLLIN, .ready = on_first_packet, .owner = egress};
    loop_add(egress->loop, &kept->first_packet);
}

void egress_add(struct egress *egress, struct config_item item)
{
    struct gateway_item *kept = keep_item(egress, item);
    if (egress->is_launched)
        send_backlog(egress);
    else
        await_first_packet(egress, kept);
}

static void add_socket(struct egress *egress, enum config_kind kind, int fd)
{
    egress_add(egress, (struct config_item){kind, "", fd, 0});
}

void egress_start(struct egress *egress, struct loop *loop, const int *sockets,
                  const struct egress_hooks *hooks)
{
    const struct network_plan *plan = egress->classifier.plan;
    egress->hooks = *hooks;
    egress->loop = loop;
    egress->classifier.jail_diag = sockets[NETWORK_SOCKET_DIAG];
    for (size_t i = 0; i < egress->items.count; i++)
        await_first_packet(egress, egress->items.items[i]);
    add_socket(egress, CONFIG_DNS, sockets[NETWORK_SOCKET_DNS]);
    for (size_t i = 0; i < plan->listeners.count; i++)
        add_socket(egress, CONFIG_LISTENER, sockets[NETWORK_SOCKET_FIRST_LISTENER + i]);
    const int *more = sockets + NETWORK_SOCKET_FIRST_LISTENER + plan->listeners.count;
    for (size_t i = 0; plan->relays && i < NETWORK_RELAY_SOCKETS; i++)
        add_socket(egress, i == NETWORK_RELAY_DIAG ? CONFIG_DIAG : CONFIG_RAW_SOCKET, more[i]);
    if (plan->grows)
        egress->init_socket = sockets[plan->socket_count - 1];
    else if (plan->publishes)
        add_socket(egress, CONFIG_INIT_SOCKET, sockets[plan->socket_count - 1]);

    egress->control =
        (struct watch){.fd = egress->control.fd, .events = POLLIN, .ready = on_control, .owner = egress};
    egress->connector =
        (struct watch){.fd = -1, .events = POLLIN, .ready = egress_serve_connector, .owner = egress};
    loop_add(loop, &egress->control);
    loop_add(loop, &egress->connector);
    if (egress->gateway)
        on_first_packet(egress);
}

static void send_command(struct egress *egress, enum gateway_command_kind kind, uint64_t number)
{
    struct gateway_command command = {kind, number};
    if (!egress->gateway)
        return;
    egress->commands.items =
        memory_resize(egress->commands.items, (egress->commands.count + 1) * sizeof command);
    egress->commands.items[egress->commands.count++] = command;
    send_backlog(egress);
}

void egress_answer(struct egress *egress, uint64_t slot, bool allow)
{
    send_command(egress, allow ? GATEWAY_ALLOW : GATEWAY_DENY, slot);
}

/* Our sockets keep the jail's namespace alive, and with it whatever the tool sent before it died. */
static void serve_last_packets(struct egress *egress)
{
    for (size_t i = 0; !egress->is_launched && i < egress->items.count; i++) {
        const struct config_item *item = &egress->items.items[i]->item;
        if (is_from_jail(item->kind) && is_readable(item->fd))
            on_first_packet(egress);
    }
}

bool egress_settle(struct egress *egress, uint32_t mark)
{
    serve_last_packets(egress);
    send_command(egress, GATEWAY_SETTLE, mark);
    return egress->gateway != 0;
}

void egress_drain(struct egress *egress)
{
    egress->finishing = true;
    egress->reported_us = clock_now_us();
    serve_last_packets(egress);
    send_command(egress, GATEWAY_DRAIN, 0);
    if (egress->items_sent == egress->items.count || !egress->gateway)
        close_sockets(egress);
}

void egress_check_silence(struct egress *egress, uint64_t since_us)
{
    uint64_t due_us = MAX(since_us, egress->reported_us) + (uint64_t)TIMEOUT_SECONDS * 1000000;
    if (!egress->gateway || clock_now_us() <= due_us || is_readable(egress->control.fd))
        return;
    struct error err;
    error_format(&err, 0, "the gateway has not answered for %d s", TIMEOUT_SECONDS);
    fail(egress, &err);
}

bool egress_await(struct egress *egress, int interrupt, uint64_t deadline_us)
{
    for (uint64_t now; egress->gateway && (now = clock_now_us()) < deadline_us;) {
        struct pollfd fds[] = {{egress->control.fd, egress->control.events, 0},
                               {interrupt, POLLIN, 0},
                               {egress->connector.fd, POLLIN, 0}};
        if (poll(fds, COUNT(fds), (int)MIN((deadline_us - now) / 1000 + 1, 1000)) < 0)
            continue;
        if (fds[2].revents)
            egress_serve_connector(egress);
        if (fds[0].revents)
            on_control(egress);
        else
            egress_check_silence(egress, 0);
        if (fds[1].revents)
            break;
    }
    return !egress->gateway;
}

void egress_finish(struct egress *egress)
{
    shutdown(egress->control.fd, SHUT_WR);
    if (!egress_await(egress, -1, clock_now_us() + (uint64_t)TIMEOUT_SECONDS * 1000000)) {
        struct error err;
        error_format(&err, 0, "the gateway did not end within %d s", TIMEOUT_SECONDS);
        fail(egress, &err);
    }
    egress_call_sum_up(&egress->call);
}

void egress_destroy(struct egress *egress)
{
    if (!egress)
        return;
    stop(egress);
    close_sockets(egress);
    fd_close(&egress->classifier.jail_diag);
    fd_close(&egress->classifier.names);
    fd_close(&egress->proxy_variables);
    fd_close(&egress->init_socket);
    free(egress->commands.items);
    arena_free(&egress->arena);
    free(egress);
}
