/*
 * One inspected connection of the tool's. http_connection.c moves its bytes, and exchange.c takes each
 * request through admit.c and then to forward.c or answer.c.
 *
 * It reaches the host as one more client of the plain gateway, over a socket pair. So the same address
 * checks, approvals, metering and logging apply to it.
 */
#pragma once

#include "sandbox/gateway/connection.h"
#include "sandbox/gateway/http/http_socket.h"
#include "sandbox/gateway/http/inspection.h"

enum http_phase {
    HTTP_PHASE_OPENING, /* the first byte will tell TLS from plain HTTP */
    HTTP_PHASE_IDLE,    /* until a request's head is complete */
    HTTP_PHASE_PENDING, /* until someone answers */
    HTTP_PHASE_FORWARDING,
    HTTP_PHASE_DISCARDING, /* the body of a request that the gateway will answer itself */
    HTTP_PHASE_DELAYING,
    HTTP_PHASE_TUNNEL, /* after an upgrade */
    HTTP_PHASE_CLOSING
};

/* One request and its response. */
struct http_exchange {
    struct arena arena;
    const struct head *head; /* as the tool sent it; NULL until it has */
    struct http_request request;
    const char *named;     /* the host as the tool calls it, which for a loopback address may be localhost */
    const char *authority; /* that, and the port unless it is the usual one */
    const char *url, *label; /* the label is the method and the URL without its query, for the log */
    struct secret_replacers replacers;
    const struct mock_reply *mock;
    bool request_ended;
    bool response_ended, whole; /* the first may come before the request has all been sent */
    size_t interim_heads;       /* each takes memory until the exchange ends */
    bool answering;             /* the head of a final response has gone to the tool */
    bool chunked, last;         /* that response */
    EVP_MD_CTX *digest;         /* of the request's body, for a recording or a replay */
    char sha256[HAR_HASH_SIZE];
    struct har_capture capture;
};

struct http_connection {
    LIST_ENTRY(http_connection) link;
    struct inspection *inspection;
    struct connections *connections;
    struct network_account *account;
    struct tool_socket socket;
    struct endpoint to;
    char host[HOST_SIZE], target[HOST_PORT_SIZE]; /* the second with the port */
    bool may_leave;                               /* or else the host is only mocked */
    enum http_phase phase;
    bool tool_closed;
    struct http_socket tool, remote;
    struct uplink uplink;
    int dialled; /* -1, or the uplink that was made for the tool's connect(2), until it becomes `remote` */
    char remote_name[HOST_SIZE]; /* that the remote side's certificate was checked against */
    bool remote_has_answered;
    struct http_reader *requests, *responses;
    struct evbuffer *part; /* of a body, on its way from one side to the other */
    struct http_exchange exchange;
    struct pending_approval approval;
    struct event turn, timer;
};

/* http_connection.c */
void http_connection_start(struct inspection *inspection, struct connections *connections, int fd,
                           const struct tool_socket *socket, const char *host, bool may_leave);
/* Has the loop run HTTP again. */
void http_connection_wake(struct http_connection *http);
/* Opens `remote`, unless it is open to the exchange's host already. */
bool http_connection_open_remote(struct http_connection *http);
/* As connections_sweep. */
void http_connection_sweep(struct http_connection *http);
void http_connection_close_remote(struct http_connection *http);
void http_connection_close(struct http_connection *http);

/* exchange.c. A step returns whether it got further. */
bool exchange_step(struct http_connection *http);
/* Reads more of the request's body into `part`. On READ_ERROR, the request has been refused. */
enum read_result exchange_read_body(struct http_connection *http);
/* Keeps `part` as more of BODY, if there is a recording. */
void exchange_record(struct http_connection *http, struct buffer *body);
/* Goes on to the next request, or to closing. WHOLE: the response came to its end. */
void exchange_end(struct http_connection *http, bool whole);

/* admit.c: whether the request may go on. If not, it has been refused, or awaits approval and ANSWERED. */
bool admit_request(struct http_connection *http, void (*answered)(void *http, bool allow));

/* forward.c */
void forward_start(struct http_connection *http);
bool forward_step(struct http_connection *http);
bool forward_tunnel_step(struct http_connection *http);

/* answer.c. The first two end the exchange and the connection, with an error if none has been sent yet. */
void answer_error(struct http_connection *http, unsigned status, const char *rule, const char *why);
/* Also logs a violation of RULE. */
void answer_refusal(struct http_connection *http, unsigned status, const char *rule, const char *hint);
/* From the exchange's mock, or else from the recording. */
void answer_locally(struct http_connection *http);
