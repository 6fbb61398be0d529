/* What connection.c, route.c, accept.c and delivery.c share. */
#pragma once

#include "sandbox/gateway/connection.h"
#include "sandbox/gateway/proxied_http.h"

enum destination {
    TO_NAME,
    TO_ADDRESS,
    TO_JAIL
};

enum client_state {
    CLIENT_CONNECTING, /* its SYN is held */
    CLIENT_ACCEPTING,  /* its SYN was let through, and it has yet to be accepted */
    CLIENT_PRESENT
};

/* How much of what the tool sent the remote side has acknowledged. */
struct delivery {
    bool tool_closed;
    uint64_t taken, taken_us; /* since the tool closed: the latest count of bytes, and when it was new */
    bool tool_warned;         /* the remote side ended while the tool still had the socket open */
    uint64_t taken_at_warning;
    bool answered; /* of an inspected one; see uplink_set_answered */
};

struct route {
    enum client_protocol protocol;
    bool needs_client;    /* whose first bytes will show the protocol */
    struct event sniff;   /* peeks at them */
    uint64_t deadline_us; /* for them, or 0 */
    long pause_ms;        /* before the next peek */
    struct proxy *proxy;  /* NULL for a direct connection */
    bool has_resolved;    /* for the proxy's addresses */
    bool rewrites;        /* it goes by `http`, with no tunnel */
    struct proxied_http http;
};

struct connection {
    LIST_ENTRY(connection) link;
    struct connections *all;
    struct network_account *account;
    enum destination kind;
    char host[HOST_SIZE]; /* this one value is checked, resolved, and compared with the sniffed host */
    uint16_t port;
    uint64_t started_us;
    uint64_t tool_started_us;  /* earlier, if it is the inspector's */
    struct tool_socket socket; /* of a published one, once it is relayed */
    enum client_state client_state;
    struct syn syn;
    int connect_error;  /* for syn_refuse */
    int client, server; /* each -1 until it is there, and once the relay has it */
    bool refused, approved, was_denied;
    bool is_over;            /* it waits for its client only to reset it */
    bool inspected;          /* its client is the inspector, not the tool */
    bool client_reset;       /* the inspector's stream ends in a reset */
    struct uplink *uplink;   /* until the inspector closes it */
    struct event first_byte; /* of such a client */
    struct pending_approval approval;
    struct lookup lookup;
    struct resolver_reply resolved; /* with no items until the one lookup has been made */
    struct route route;
    struct dial *dial;
    struct relay *relay;
    struct host_filter filter;
    struct delivery delivery;
    struct connection_record record;
};

/* connection.c */
struct connection *connection_create(struct connections *all, uint32_t call, enum destination kind,
                                     const char *host, uint16_t port);
/* It may finish the connection before it returns. */
void connection_open_outgoing(struct connection *connection);
/* Goes on with `resolved`, after route_choose has had to wait. */
void connection_dial_resolved(struct connection *connection);
void connection_open_published(struct connection *connection);
/* Starts the relay, if both the client and the server are there. */
void connection_start_relay(struct connection *connection);
/* The server cannot be reached. */
void connection_note_failure(struct connection *connection, const char *cause);
/* The connection will not be made. The client is refused now, or else reset once it is there. */
void connection_reject(struct connection *connection);
void connection_finish(struct connection *connection);

/* route.c */
/* Gives REQUEST its proxy, if any. False if that must wait, for the client's bytes or for a lookup. */
bool route_choose(struct connection *connection, struct dial_request *request, enum scope scope);
/* The client may have come. */
void route_note_client(struct connection *connection);
void route_set_hooks(struct connection *connection, struct relay_hooks *hooks);
/* Why the connection was never made, when the tool has given up on it. Returns OUT. */
const char *route_explain_timeout(char out[FAILURE_CAUSE_SIZE], const struct connection *connection);
/* Whether a proxy has the whole of a request, and has yet to answer it. */
bool route_awaits_answer(const struct connection *connection);
void route_finish(struct connection *connection);

/* accept.c: lets the tool's connect(2) succeed, if that is still waiting. */
void connection_accept_syn(struct connection *connection);

/* delivery.c */
void delivery_note_tool_closed(struct connection *connection);
/* The hooks of struct relay_hooks. The second finishes the connection. */
void delivery_check_tool(void *owner);
void delivery_on_remote_end(void *connection);
void delivery_on_end(void *connection);
/* The connection could not be made, so nothing that the tool has sent on it will arrive. */
void delivery_note_rejected(struct connection *connection);
