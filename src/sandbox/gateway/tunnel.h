/* The handshake that turns a connection to a proxy into one to a host: HTTP's CONNECT, or SOCKS 5. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/gateway/proxy_settings.h"

enum {
    TUNNEL_HEAD_LIMIT = 8192
};

enum tunnel_step {
    TUNNEL_CONNECT,
    TUNNEL_SOCKS_METHOD,
    TUNNEL_SOCKS_LOGIN,
    TUNNEL_SOCKS_CONNECT
};

struct tunnel {
    const struct proxy_server *server;
    const char *host;
    uint16_t port;
    enum tunnel_step step; /* whose answer is awaited */
    size_t length;
    char head[TUNNEL_HEAD_LIMIT]; /* of that answer */
    char failure[HOST_SIZE];      /* it follows "the proxy" */
};

enum tunnel_state {
    TUNNEL_WAITING, /* until FD is readable */
    TUNNEL_OPEN,
    TUNNEL_FAILED
};

/* FD is a new connection to SERVER. HOST comes from host_parse or address_format, and outlives TUNNEL. */
enum tunnel_state tunnel_request(struct tunnel *tunnel, int fd, const struct proxy_server *server,
                                 const char *host, uint16_t port);
enum tunnel_state tunnel_read(struct tunnel *tunnel, int fd);

/* Appends the Proxy-Authorization line, if SERVER has a user. */
void tunnel_add_authorization(struct buffer *out, const struct proxy_server *server);
/* What a 407 from SERVER means, to continue "the proxy". */
const char *tunnel_explain_407(const struct proxy_server *server);
