/* `network.proxy`: where it is, and the CONNECT that turns a connection to it into one to a host. */
#pragma once

#include "gateway/events.h"
#include "gateway/lookup.h"
#include "gateway/reporter.h"

struct proxy {
    const struct network_proxy *policy;
    struct reporter *reporter;
    struct lookup lookup;
    struct resolver_reply found;
    bool looking; /* nothing can be dialled yet */
};

/* Looks the proxy up, once for the call. Does nothing more if POLICY has none. */
void proxy_init(struct proxy *out, const struct network_proxy *policy, struct lookups *lookups,
                struct reporter *reporter);
/* Logs that the proxy gave no way to HOST. WHY follows "the proxy". */
void proxy_report(const struct proxy *proxy, const char *host, uint16_t port, const char *why);

enum {
    TUNNEL_HEAD_LIMIT = 8192
};

struct tunnel {
    size_t length;
    char head[TUNNEL_HEAD_LIMIT]; /* of the proxy's answer */
    char failure[HOST_SIZE];      /* for proxy_report */
};

enum tunnel_state {
    TUNNEL_WAITING, /* until FD is readable */
    TUNNEL_OPEN,
    TUNNEL_FAILED
};

/* FD is a new connection to the proxy. TUNNEL is zeroed. HOST comes from host_parse or address_format. */
enum tunnel_state tunnel_request(struct tunnel *tunnel, int fd, const char *host, uint16_t port);
enum tunnel_state tunnel_read(struct tunnel *tunnel, int fd);
