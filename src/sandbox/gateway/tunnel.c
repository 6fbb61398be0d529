/* The handshake that turns a connection to a proxy into one to a host: HTTP's CONNECT, or SOCKS 5. */
#include "sandbox/gateway/tunnel.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#include "lib/base/text.h"

/* RFC 1928 and 1929 */
enum {
    SOCKS_VERSION = 5,
    SOCKS_NO_LOGIN = 0,
    SOCKS_LOGIN = 2,
    SOCKS_LOGIN_VERSION = 1,
    SOCKS_CONNECT = 1,
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_IPV6 = 4
};

void tunnel_add_authorization(struct buffer *out, const struct proxy_server *server)
{
    if (!server->user)
        return;
    AUTO_BUFFER struct buffer pair = {0};
    buffer_printf(&pair, "%s:%s", server->user, server->password);
    AUTO_JSON json_t *encoded = text_base64(pair.data, pair.length);
    buffer_printf(out, "Proxy-Authorization: Basic %s\r\n", json_string_value(encoded));
}

const char *tunnel_explain_407(const struct proxy_server *server)
{
    if (server->user)
        return "answered 407: it refused the user name and password, which are sent as Basic authentication";
    return "answered 407: it wants a user name and password; give them in the URL of a proxy variable";
}

static enum tunnel_state fail(struct tunnel *tunnel, const char *why, const char *detail)
{
    snprintf(tunnel->failure, sizeof tunnel->failure, "%s%.*s", why, (int)strcspn(detail, "\r\n"), detail);
    return TUNNEL_FAILED;
}

/* A socket whose last message was answered has room for this much. */
static enum tunnel_state send_request(struct tunnel *tunnel, int fd, enum tunnel_step step,
                                      const struct buffer *message)
{
    tunnel->step = step;
    tunnel->length = 0;
    if (send(fd, message->data, message->length, 0) != (ssize_t)message->length)
        return fail(tunnel, "hung up", "");
    return TUNNEL_WAITING;
}

enum tunnel_state tunnel_request(struct tunnel *tunnel, int fd, const struct proxy_server *server,
                                 const char *host, uint16_t port)
{
    *tunnel = (struct tunnel){.server = server, .host = host, .port = port};
    AUTO_BUFFER struct buffer message = {0};
    if (server->protocol != PROXY_HTTP) {
        uint8_t methods = server->user ? 2 : 1;
        buffer_add(&message, (uint8_t[]){SOCKS_VERSION, methods, SOCKS_NO_LOGIN, SOCKS_LOGIN}, 2U + methods);
        return send_request(tunnel, fd, TUNNEL_SOCKS_METHOD, &message);
    }
    char target[HOST_PORT_SIZE];
    host_with_port(target, host, port);
    buffer_printf(&message, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    tunnel_add_authorization(&message, server);
    buffer_add_text(&message, "\r\n");
    return send_request(tunnel, fd, TUNNEL_CONNECT, &message);
}

static enum tunnel_state take_http_answer(struct tunnel *tunnel)
{
    if (fnmatch("HTTP/1.[01] 2[0-9][0-9][ \r\n]*", tunnel->head, 0) == 0)
        return TUNNEL_OPEN;
    if (fnmatch("HTTP/1.[01] 407[ \r\n]*", tunnel->head, 0) == 0)
        return fail(tunnel, tunnel_explain_407(tunnel->server), "");
    if (!tunnel->server->user)
        return fail(tunnel, "answered ", tunnel->head);
    /* The proxy's reason phrase might quote the password. */
    if (fnmatch("HTTP/1.[01] [0-9][0-9][0-9][ \r\n]*", tunnel->head, 0) != 0)
        return fail(tunnel, "did not answer in HTTP", "");
    tunnel->head[strlen("HTTP/1.1 403")] = '\0';
    return fail(tunnel, "answered ", tunnel->head);
}

static void add_counted(struct buffer *out, const char *text)
{
    buffer_add(out, &(uint8_t){(uint8_t)strlen(text)}, 1);
    buffer_add_text(out, text);
}

static enum tunnel_state send_socks_connect(struct tunnel *tunnel, int fd)
{
    AUTO_BUFFER struct buffer message = {0};
    struct address address;
    buffer_add(&message, (uint8_t[]){SOCKS_VERSION, SOCKS_CONNECT, 0}, 3);
    if (!address_parse(&address, tunnel->host)) {
        buffer_add(&message, &(uint8_t){SOCKS_NAME}, 1);
        add_counted(&message, tunnel->host);
    } else {
        size_t skipped = address_family(address) == AF_INET ? ADDRESS_IPV4_OFFSET / 8 : 0;
        buffer_add(&message, &(uint8_t){skipped ? SOCKS_IPV4 : SOCKS_IPV6}, 1);
        buffer_add(&message, address.bytes + skipped, sizeof address.bytes - skipped);
    }
    buffer_add(&message, &(uint16_t){htons(tunnel->port)}, sizeof(uint16_t));
    return send_request(tunnel, fd, TUNNEL_SOCKS_CONNECT, &message);
}

static enum tunnel_state take_socks_answer(struct tunnel *tunnel, int fd)
{
    static const char *const replies[] = {NULL,
                                          "general failure",
                                          "not allowed by its rules",
                                          "network unreachable",
                                          "host unreachable",
                                          "connection refused",
                                          "timed out",
                                          "command not supported",
                                          "address type not supported"};
    const struct proxy_server *server = tunnel->server;
    uint8_t code = (uint8_t)tunnel->head[1];
    if (tunnel->step == TUNNEL_SOCKS_LOGIN && code)
        return fail(tunnel, "refused the user name and password", "");
    if (tunnel->step == TUNNEL_SOCKS_LOGIN)
        return send_socks_connect(tunnel, fd);
    if (tunnel->head[0] != SOCKS_VERSION)
        return fail(tunnel, "did not answer in SOCKS 5", "");
    if (tunnel->step == TUNNEL_SOCKS_CONNECT)
        return code ? fail(tunnel, "answered: ", replies[code < COUNT(replies) ? code : 1]) : TUNNEL_OPEN;
    if (code == SOCKS_NO_LOGIN)
        return send_socks_connect(tunnel, fd);
    if (code != SOCKS_LOGIN || !server->user)
        return fail(tunnel, server->user ? "takes no password" : "wants a user name and password", "");
    AUTO_BUFFER struct buffer message = {0};
    buffer_add(&message, &(uint8_t){SOCKS_LOGIN_VERSION}, 1);
    add_counted(&message, server->user);
    add_counted(&message, server->password);
    return send_request(tunnel, fd, TUNNEL_SOCKS_LOGIN, &message);
}

static bool has_whole_answer(const struct tunnel *tunnel)
{
    const uint8_t *bytes = (const uint8_t *)tunnel->head, *end = bytes + tunnel->length;
    if (tunnel->step == TUNNEL_CONNECT)
        return tunnel->length >= 3 && (memcmp(end - 3, "\n\r\n", 3) == 0 || memcmp(end - 2, "\n\n", 2) == 0);
    if (tunnel->length < 2)
        return false;
    if (tunnel->step != TUNNEL_SOCKS_CONNECT || bytes[1] != 0)
        return true;
    /* Four bytes, then the proxy's own address, and its port. */
    if (bytes[3] == SOCKS_NAME)
        return tunnel->length == 4 + 1U + bytes[4] + sizeof(uint16_t);
    size_t address = bytes[3] == SOCKS_IPV6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    return tunnel->length == 4 + address + sizeof(uint16_t);
}

/* A byte at a time, since what follows the answer is the host's: in ssh and SMTP the server speaks first. */
enum tunnel_state tunnel_read(struct tunnel *tunnel, int fd)
{
    while (!has_whole_answer(tunnel)) {
        if (tunnel->length == sizeof tunnel->head - 1)
            return fail(tunnel, "sent too long an answer", "");
        ssize_t count = recv(fd, tunnel->head + tunnel->length, 1, 0);
        if (count < 0 && errno == EAGAIN)
            return TUNNEL_WAITING;
        if (count <= 0)
            return fail(tunnel, "hung up", "");
        tunnel->length++;
    }
    if (tunnel->step == TUNNEL_CONNECT)
        return take_http_answer(tunnel);
    return take_socks_answer(tunnel, fd);
}
