/* `network.proxy`: where it is, and the CONNECT that turns a connection to it into one to a host. */
#include "gateway/proxy.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

static void on_found(void *owner, const struct resolver_reply *reply)
{
    struct proxy *proxy = owner;
    proxy->found = *reply;
    proxy->looking = false;
}

void proxy_init(struct proxy *out, const struct network_proxy *policy, struct lookups *lookups,
                struct reporter *reporter)
{
    *out = (struct proxy){.policy = policy,
                          .reporter = reporter,
                          .lookup = {.host = policy->host, .done = on_found, .owner = out},
                          .looking = policy->host != NULL};
    if (out->looking)
        lookups_add(lookups, &out->lookup);
}

void proxy_report(const struct proxy *proxy, const char *host, uint16_t port, const char *why)
{
    reporter_refused(proxy->reporter, REFUSAL_PROXY, host, port, why);
}

static enum tunnel_state fail(struct tunnel *tunnel, const char *why, const char *detail)
{
    snprintf(tunnel->failure, sizeof tunnel->failure, "%s%.*s", why, (int)strcspn(detail, "\r\n"), detail);
    return TUNNEL_FAILED;
}

enum tunnel_state tunnel_request(struct tunnel *tunnel, int fd, const char *host, uint16_t port)
{
    char target[HOST_PORT_SIZE];
    host_with_port(target, host, port);
    AUTO_BUFFER struct buffer request = {0};
    buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", target, target);
    /* A new socket has room for this much. */
    if (send(fd, request.data, request.length, 0) != (ssize_t)request.length)
        return fail(tunnel, "hung up", "");
    return TUNNEL_WAITING;
}

static bool has_whole_head(const struct tunnel *tunnel)
{
    const char *end = tunnel->head + tunnel->length;
    return tunnel->length >= 3 && (memcmp(end - 3, "\n\r\n", 3) == 0 || memcmp(end - 2, "\n\n", 2) == 0);
}

/* A byte at a time, since what follows the head is the host's: in ssh and SMTP the server speaks first. */
enum tunnel_state tunnel_read(struct tunnel *tunnel, int fd)
{
    while (!has_whole_head(tunnel)) {
        if (tunnel->length == sizeof tunnel->head - 1)
            return fail(tunnel, "sent too long an answer", "");
        ssize_t count = recv(fd, tunnel->head + tunnel->length, 1, 0);
        if (count < 0 && errno == EAGAIN)
            return TUNNEL_WAITING;
        if (count <= 0)
            return fail(tunnel, "hung up", "");
        tunnel->length++;
    }
    if (fnmatch("HTTP/1.[01] 2[0-9][0-9][ \r\n]*", tunnel->head, 0) != 0)
        return fail(tunnel, "answered ", tunnel->head);
    return TUNNEL_OPEN;
}
