/*
 * Plain HTTP through an HTTP proxy, without a tunnel, which many proxies give only to port 443. Pure.
 *
 * The proxy reads what the tool sends here, and takes the host from each request. So a connection carries one
 * request, with a URL of the gateway's making. Only its head has the password, and nothing follows its body.
 */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/gateway/host_filter.h"
#include "sandbox/gateway/proxy_settings.h"

enum {
    PROXIED_WINDOW = 40
};

/* Set the first four fields; zero the rest. */
struct proxied_http {
    const struct proxy_server *server;
    struct host_filter *filter; /* a new one */
    const char *host;
    uint16_t port;

    bool asked, answered; /* the head of the request has passed, and that of the final response */
    bool tool_ended;
    bool is_server_error; /* the final response */
    const char *failure;  /* or NULL: what the proxy did, to continue "the proxy" */
    struct buffer replacement;
    char window[PROXIED_WINDOW]; /* the latest bytes of an error page, in lower case */
    size_t to_mask, masked;
};

/* Whether the request whose whole head is in BYTES can go this way. Any other needs a tunnel. */
bool proxied_http_fits(const uint8_t *bytes, size_t length);
/* Both are as host_filter_read, for what the tool sends and for what the proxy does. */
struct filter_result proxied_http_request(struct proxied_http *exchange, const uint8_t *bytes, size_t length,
                                          bool ended);
struct filter_result proxied_http_response(struct proxied_http *exchange, const uint8_t *bytes, size_t length,
                                           bool ended);
