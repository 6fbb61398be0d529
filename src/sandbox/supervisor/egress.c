/* The supervisor's side of the gateway: starts it on the first packet, and takes its reports. */
#include "sandbox/supervisor/egress.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "sandbox/supervisor/gateway_config.h"

enum {
    NAMED_LIMIT = 9,       /* failures with a notice of their own; a tenth notice counts the rest */
    REPORTS_PER_TURN = 64, /* so that a flood cannot starve the limits' watches */
    TIMEOUT_SECONDS = 10   /* without a report, once the jail is dead */
};

static void add_socket(struct egress *egress, enum config_kind kind, int fd, uint16_t port)
{
    LIST_ADD(&egress->arena, &egress->sockets,
             (struct gateway_socket){.watch.fd = fd, .kind = kind, .port = port});
}

static void close_sockets(struct egress *egress)
{
    for (size_t i = 0; i < egress->sockets.count; i++)
        fd_close(&egress->sockets.items[i].watch.fd);
}

static int publish(struct egress *egress, uint16_t port, struct error *err)
{
    for (size_t i = 0; i < egress->sockets.count; i++)
        if (egress->sockets.items[i].port == port)
            return 0;
    const int on = 1;
    union socket_address address;
    socklen_t length = endpoint_to_socket(&address, (struct endpoint){ADDRESS_LOOPBACK_IPV4, port});
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &address.any, length) < 0 || listen(fd, SOMAXCONN) < 0) {
        error_format(err, errno, "network.publish: listen on 127.0.0.1:%u", port);
        return error_advise(err, "publish a port that is free, and 1024 or above");
    }
    add_socket(egress, CONFIG_PUBLISH, fd_take(&fd), port);
    return 0;
}

int egress_create(struct egress **out, const struct network_policy *policy, const struct network_plan *plan,
                  const char *gateway, int proxy_variables, struct error *err)
{
    struct egress *egress = *out = memory_alloc(sizeof *egress);
    egress->classifier =
        (struct connect_classifier){.policy = policy, .plan = plan, .jail_diag = -1, .names = -1};
    egress->program = arena_copy(&egress->arena, gateway);
    egress->proxy_variables = proxy_variables;
    egress->control.fd = -1;
    for (size_t i = 0; i < policy->publish.count; i++)
        if (publish(egress, policy->publish.items[i], err) < 0)
            return -1;
    if (plan->more_names && (egress->classifier.names = memfd_create("tooljail-names", MFD_CLOEXEC)) < 0)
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
    gateway_config_add_network(&config, egress->classifier.policy);
    if (egress->proxy_variables >= 0)
        gateway_config_add(&config, CONFIG_PROXY_VARIABLES, "", egress->proxy_variables, 0);
    if (egress->classifier.names >= 0)
        gateway_config_add(&config, CONFIG_NAMES, "", egress->classifier.names, 0);
    for (size_t i = 0; i < egress->sockets.count; i++) {
        const struct gateway_socket *served = &egress->sockets.items[i];
        gateway_config_add(&config, served->kind, "", served->watch.fd, served->port);
    }
    int result = gateway_config_send(&config, egress->control.fd, err);
    arena_free(&config.arena); /* The descriptors stay EGRESS's. */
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
    int result = launch(egress, &err);
    close_sockets(egress);
    if (result < 0)
        fail(egress, &err);
}

static int take_question(struct egress *egress, struct question *question, struct error *err)
{
    question->op[sizeof question->op - 1] = question->rule[sizeof question->rule - 1] = '\0';
    question->target[sizeof question->target - 1] = '\0';
    if (question->slot >= QUESTION_LIMIT || !egress->hooks.asked(egress->hooks.owner, question))
        return error_set(err, 0, "the gateway sent a report with a question out of turn");
    return 0;
}

static void take_request(const struct egress *egress, struct refused_request *request)
{
    request->rule[sizeof request->rule - 1] = request->target[sizeof request->target - 1] = '\0';
    request->hint[sizeof request->hint - 1] = '\0';
    struct finding finding;
    finding_set(&finding, BOUNDARY_NETWORK, "request", request->target, request->rule, request->hint);
    egress->hooks.refused(egress->hooks.owner, &finding);
}

static void take_failure(struct egress *egress, enum report_kind kind, struct failure *failure)
{
    failure->target[sizeof failure->target - 1] = failure->cause[sizeof failure->cause - 1] = '\0';
    if (kind == REPORT_CONNECT_FAILED) {
        if (egress->connect_failures++ < NAMED_LIMIT)
            notices_printf(egress->hooks.notices, "connect_failed", NULL, "the connection to %s failed: %s",
                           failure->target, failure->cause);
        return;
    }
    struct error loss;
    if (failure->bytes)
        error_format(&loss, 0, "at least %" PRIu64 " of the bytes that the tool sent did not reach %s: %s",
                     failure->bytes, failure->target, failure->cause);
    else
        error_format(&loss, 0, "the last bytes that the tool sent may not have reached %s: %s",
                     failure->target, failure->cause);
    if (egress->losses++ < NAMED_LIMIT)
        notices_printf(egress->hooks.notices, "not_delivered", NULL, "%s", loss.message);
    if (failure->fatal && !egress->loss.message[0])
        egress->loss = loss;
}

/* The gateway parses hostile bytes, so nothing in REPORT is trusted to be in range or NUL-terminated. */
static int take_report(struct egress *egress, struct gateway_report *report, struct error *err)
{
    egress->traffic = report->total;
    if (report->kind == REPORT_REFUSED) {
        struct finding finding = {0};
        connect_explain(&report->refusal, &finding);
        egress->hooks.refused(egress->hooks.owner, &finding);
    } else if (report->kind == REPORT_CONNECTION) {
        struct connection_record *record = &report->connection;
        record->target[sizeof record->target - 1] = record->address[sizeof record->address - 1] = '\0';
        egress->hooks.connection(egress->hooks.owner, record->target, record->address, record->traffic);
    } else if (report->kind == REPORT_REQUEST) {
        take_request(egress, &report->request);
    } else if (report->kind == REPORT_NO_RECORD) {
        notices_printf(egress->hooks.notices, "not_visible", NULL,
                       "the jail's name server has only addresses, so the empty answer for another record of "
                       "%.*s may be wrong; look it up outside, or over HTTPS",
                       HOST_SIZE - 1, report->name);
    } else if (report->kind == REPORT_CONNECT_FAILED || report->kind == REPORT_NOT_DELIVERED) {
        take_failure(egress, (enum report_kind)report->kind, &report->failed);
    } else if (report->kind == REPORT_QUESTION) {
        return take_question(egress, &report->question, err);
    } else if (report->kind == REPORT_FAILED) {
        return error_set(err, 0, "the gateway failed: %.*s", (int)sizeof report->failure, report->failure);
    } else if (report->kind == REPORT_DONE && egress->finishing) {
        stop(egress);
    } else if (report->kind != REPORT_TRAFFIC) {
        return error_set(err, 0, "the gateway sent a report of no known kind");
    }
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
        if (take_report(egress, &report, err) < 0)
            return -1;
    }
    return 0;
}

static void on_reports(void *owner)
{
    struct error err;
    if (take_reports(owner, &err) < 0)
        fail(owner, &err);
}

void egress_start(struct egress *egress, struct loop *loop, const int *sockets,
                  const struct egress_hooks *hooks)
{
    const struct network_plan *plan = egress->classifier.plan;
    egress->hooks = *hooks;
    egress->classifier.jail_diag = sockets[NETWORK_SOCKET_DIAG];
    add_socket(egress, CONFIG_DNS, sockets[NETWORK_SOCKET_DNS], 0);
    for (size_t i = 0; i < plan->listeners.count; i++)
        add_socket(egress, CONFIG_LISTENER, sockets[NETWORK_SOCKET_FIRST_LISTENER + i], 0);
    const int *more = sockets + NETWORK_SOCKET_FIRST_LISTENER + plan->listeners.count;
    for (size_t i = 0; plan->relays && i < NETWORK_RELAY_SOCKETS; i++)
        add_socket(egress, i == NETWORK_RELAY_DIAG ? CONFIG_DIAG : CONFIG_RAW_SOCKET, more[i], 0);
    if (plan->publishes)
        add_socket(egress, CONFIG_INIT_SOCKET, sockets[plan->socket_count - 1], 0);

    for (size_t i = 0; i < egress->sockets.count; i++) {
        struct watch *watch = &egress->sockets.items[i].watch;
        *watch = (struct watch){.fd = watch->fd, .events = POLLIN, .ready = on_first_packet, .owner = egress};
        /* This one only ever hangs up, when init exits. */
        if (egress->sockets.items[i].kind != CONFIG_INIT_SOCKET)
            loop_add(loop, watch);
    }
    egress->control =
        (struct watch){.fd = egress->control.fd, .events = POLLIN, .ready = on_reports, .owner = egress};
    loop_add(loop, &egress->control);
    if (egress->gateway)
        on_first_packet(egress);
}

static void send_command(const struct egress *egress, enum gateway_command_kind kind, uint64_t slot)
{
    struct gateway_command command = {kind, slot};
    send(egress->control.fd, &command, sizeof command, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* If the answer cannot be sent, the connection waits until the call ends, which is a denial. */
void egress_answer(const struct egress *egress, uint64_t slot, bool allow)
{
    send_command(egress, allow ? GATEWAY_ALLOW : GATEWAY_DENY, slot);
}

/* Our sockets keep the jail's namespace alive, and with it whatever the tool sent before it died. */
static bool has_unserved_packet(const struct egress *egress)
{
    for (size_t i = 0; i < egress->sockets.count; i++) {
        const struct gateway_socket *served = &egress->sockets.items[i];
        if ((served->kind == CONFIG_DNS || served->kind == CONFIG_LISTENER ||
             served->kind == CONFIG_RAW_SOCKET) &&
            poll(&(struct pollfd){.fd = served->watch.fd, .events = POLLIN}, 1, 0) > 0)
            return true;
    }
    return false;
}

void egress_drain(struct egress *egress)
{
    egress->finishing = true;
    egress->reported_us = clock_now_us();
    if (has_unserved_packet(egress))
        on_first_packet(egress);
    close_sockets(egress);
    if (egress->gateway)
        send_command(egress, GATEWAY_DRAIN, 0);
}

bool egress_await(struct egress *egress, int interrupt, uint64_t deadline_us)
{
    for (uint64_t now; egress->gateway && (now = clock_now_us()) < deadline_us;) {
        struct pollfd fds[] = {{egress->control.fd, POLLIN, 0}, {interrupt, POLLIN, 0}};
        if (poll(fds, COUNT(fds), (int)MIN((deadline_us - now) / 1000 + 1, 1000)) < 0)
            continue;
        if (fds[0].revents) {
            egress->reported_us = clock_now_us();
            on_reports(egress);
        } else if (now > egress->reported_us + (uint64_t)TIMEOUT_SECONDS * 1000000) {
            struct error err;
            error_format(&err, 0, "the gateway has not answered for %d s", TIMEOUT_SECONDS);
            fail(egress, &err);
        }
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
    struct notices *notices = egress->hooks.notices;
    if (egress->connect_failures > NAMED_LIMIT)
        notices_printf(notices, "connect_failed", NULL, "connections failed to %zu more hosts or ports",
                       egress->connect_failures - NAMED_LIMIT);
    if (egress->losses > NAMED_LIMIT)
        notices_printf(notices, "not_delivered", NULL, "bytes did not reach %zu more hosts or ports",
                       egress->losses - NAMED_LIMIT);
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
    arena_free(&egress->arena);
    free(egress);
}
