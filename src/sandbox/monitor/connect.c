/* Explains an IPv4 or IPv6 destination that the jail's network namespace refuses. */
#include "sandbox/monitor/connect.h"

#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/socket_diag.h"
#include "lib/base/text.h"

/* Appends BEFORE and the flag or command that allows HOST at PORT. */
static void add_flag(struct buffer *hint, const char *session, const char *before, const char *host,
                     uint16_t port)
{
    char rule[HOST_PORT_SIZE];
    if (session)
        buffer_printf(hint, "%stooljail session allow %s ", before, session);
    else
        buffer_printf(hint, "%s--allow-net ", before);
    text_add_shell_word(hint, port ? host_with_port(rule, host, port) : host);
}

static void add_hint(struct buffer *hint, const char *session, const struct refusal *refusal)
{
    struct address address;
    switch (refusal->cause) {
    case REFUSAL_UNLISTED:
        if (address_parse(&address, refusal->host) && range_contains(NETWORK_OWN_RANGE, address))
            buffer_add_text(hint, "this address is of the jail's own range, and stands for no name");
        else
            add_flag(hint, session, "allow it with ", refusal->host, refusal->port);
        break;
    case REFUSAL_DENIED:
        if (refusal->detail[0])
            buffer_printf(hint, "it resolves to %s; ", refusal->detail);
        buffer_add_text(hint, "network.deny lists it, and deny beats allow");
        break;
    case REFUSAL_PRIVATE:
        buffer_printf(hint, "it resolves to %s, which is private or this host's own; ", refusal->detail);
        add_flag(hint, session, session ? "if that is meant, run " : "if that is meant, add ",
                 refusal->detail, refusal->port);
        break;
    case REFUSAL_BAD_NAME:
        buffer_add_text(hint, "this is no valid host name, so no rule can allow it");
        break;
    case REFUSAL_NAME_LIMIT:
        buffer_printf(hint, "a jail can look up %d different names in an hour", NETWORK_SLOT_LIMIT);
        break;
    case REFUSAL_OTHER_HOST:
        buffer_printf(hint, "named by TLS or HTTP on a connection to %s; connect to the host itself",
                      refusal->detail);
        break;
    case REFUSAL_UPLOAD:
        buffer_add_text(hint, "the jail has sent all that it may; raise network.max_upload");
        break;
    case REFUSAL_PROXY:
        buffer_printf(hint, "the proxy %s", refusal->detail);
        break;
    case REFUSAL_NOT_TCP:
        buffer_add_text(hint, "only TCP can leave a jail");
        break;
    default:
        buffer_add_text(hint, "the TLS hello or HTTP request is malformed, too long, or names several hosts");
    }
}

static const char *rule_of(const struct refusal *refusal)
{
    switch (refusal->cause) {
    case REFUSAL_DENIED:
        return "network.deny";
    case REFUSAL_UPLOAD:
        return "network.max_upload";
    case REFUSAL_PROXY:
        return "network.proxy";
    default:
        return "network.allow";
    }
}

void connect_explain(const struct refusal *refusal, const char *session, struct finding *out)
{
    struct refusal safe = *refusal;
    safe.host[HOST_SIZE - 1] = safe.detail[HOST_SIZE - 1] = '\0';
    char host_port[HOST_PORT_SIZE], target[HOST_PORT_SIZE + sizeof "/udp"];
    AUTO_BUFFER struct buffer hint = {0};
    add_hint(&hint, session, &safe);
    const char *op = safe.port ? "connect" : "resolve";
    if (safe.cause == REFUSAL_UPLOAD)
        op = "upload";
    snprintf(target, sizeof target, "%s%s",
             safe.port ? host_with_port(host_port, safe.host, safe.port) : safe.host,
             safe.cause == REFUSAL_NOT_TCP ? "/udp" : "");
    finding_set(out, BOUNDARY_NETWORK, op, target, rule_of(&safe), buffer_text(&hint));
}

static bool is_listening(int diag, struct endpoint at)
{
    union socket_address address;
    struct inet_diag_msg found;
    endpoint_to_socket(&address, at);
    return socket_diag_find(diag, &address.any, NULL, &found);
}

/*
 * A tool that polls for its own server is refused by no policy. A client of "localhost" tries one loopback
 * address after the other, so a listener on either counts.
 */
static bool misses_host_server(const struct connect_classifier *classifier, struct endpoint to)
{
    const struct address tried[] = {to.address, ADDRESS_LOOPBACK_IPV4, ADDRESS_LOOPBACK_IPV6};
    for (size_t i = 0; i < COUNT(tried); i++)
        if (is_listening(classifier->jail_diag, (struct endpoint){tried[i], to.port}))
            return false;
    AUTO_FD int host_diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return host_diag >= 0 && is_listening(host_diag, to);
}

/* The name that ADDRESS stands for. The gateway's table is checked like any other outside input. */
static bool find_name(char out[HOST_SIZE], const struct connect_classifier *classifier,
                      struct address address)
{
    char text[HOST_SIZE] = "";
    size_t slot = network_address_slot(address);
    const struct network_plan *plan = classifier->plan;
    if (slot < plan->names.count)
        snprintf(text, sizeof text, "%s", plan->names.items[slot]);
    else if (slot == NETWORK_SLOT_LIMIT ||
             pread(classifier->names, text, HOST_SIZE - 1, (off_t)slot * HOST_SIZE) < 0)
        return false;
    return host_parse(out, text, strlen(text)) == NULL;
}

static bool is_refused(const struct connect_classifier *classifier, const struct connect_attempt *attempt,
                       struct endpoint to)
{
    if (to.port == 0 || address_equal(to.address, NETWORK_RESOLVER_ADDRESS))
        return false;
    bool caught = network_plan_catches(classifier->plan, to);
    if (!attempt->stream) {
        /* getaddrinfo sorts its results by a UDP connect to each, which sends nothing. */
        bool probe = !attempt->sends && (caught || range_contains(NETWORK_OWN_RANGE, to.address));
        return !probe && !address_is_loopback(to.address);
    }
    if (caught)
        return false;
    return !address_is_loopback(to.address) || misses_host_server(classifier, to);
}

static struct endpoint destination_of(const struct connect_attempt *attempt)
{
    struct endpoint to = endpoint_from_socket((const struct sockaddr *)&attempt->address);
    if (address_is_any(to.address))
        to.address = address_family(to.address) == AF_INET ? ADDRESS_LOOPBACK_IPV4 : ADDRESS_LOOPBACK_IPV6;
    return to;
}

bool connect_reaches_gateway(const struct connect_classifier *classifier,
                             const struct connect_attempt *attempt)
{
    struct endpoint to = destination_of(attempt);
    if (attempt->stream)
        return network_plan_catches(classifier->plan, to);
    return address_equal(to.address, NETWORK_RESOLVER_ADDRESS);
}

void connect_mark(int socket, uint32_t number)
{
    int family = AF_UNSPEC;
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    if (family == AF_INET || family == AF_INET6)
        setsockopt(socket, SOL_SOCKET, SO_MARK, &number, sizeof number);
}

bool connect_classify(const struct connect_classifier *classifier, const struct connect_attempt *attempt,
                      struct finding *out)
{
    struct endpoint to = destination_of(attempt);
    if (!is_refused(classifier, attempt, to))
        return false;

    struct refusal refusal = {.port = to.port};
    enum network_verdict verdict;
    if (find_name(refusal.host, classifier, to.address)) {
        verdict = network_check_name(classifier->policy, refusal.host, to.port);
    } else {
        address_format(refusal.host, to.address);
        verdict = network_check_address(classifier->policy, to, false);
    }
    refusal.cause = (uint16_t)(attempt->stream ? refusal_cause_of(verdict) : REFUSAL_NOT_TCP);
    connect_explain(&refusal, classifier->session, out);
    return true;
}
