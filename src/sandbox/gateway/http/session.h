/*
 * One inspected connection of the tool's. session.c moves its bytes, and exchange.c takes each request
 * through admit.c and then to forward.c or answer.c.
 *
 * It reaches the host as one more client of the plain gateway, over a socket pair. So whatever guards, asks
 * about, meters or logs a connection does so here too.
 */
#pragma once

#include "sandbox/gateway/connection.h"
#include "sandbox/gateway/http/inspection.h"
#include "sandbox/gateway/http/side.h"

enum phase {
    PHASE_OPENING, /* the first byte will tell TLS from plain HTTP */
    PHASE_IDLE,    /* until a request's head is complete */
    PHASE_HELD,    /* until someone answers */
    PHASE_FORWARDING,
    PHASE_ABSORBING, /* the body of a request that the gateway will answer itself */
    PHASE_DELAYING,
    PHASE_TUNNEL, /* after an upgrade */
    PHASE_CLOSING
};

/* One request and its response. */
struct exchange {
    struct arena arena;
    const struct head *head; /* as the tool sent it; NULL until it has */
    struct http_request request;
    const char *named;     /* the host as the tool calls it, which for a loopback address may be localhost */
    const char *authority; /* that, and the port unless it is the usual one */
    const char *url, *label; /* the label is the method and the URL without its query, for the log */
    struct secret_swaps swaps;
    const struct mock_reply *mock;
    bool request_ended;
    bool response_ended, whole; /* the first may come before the request has all been sent */
    size_t interim_heads;       /* each takes memory until the exchange ends */
    bool answering;             /* the head of a final response has gone to the tool */
    bool chunked, last;         /* that response */
    EVP_MD_CTX *digest;         /* of the request's body, for a recording or a replay */
    char sha256[HAR_HASH_SIZE];
    struct take take;
};

struct session {
    LIST_ENTRY(session) link;
    struct inspection *inspection;
    struct connections *connections;
    struct tool_socket socket;
    struct endpoint to;
    char host[HOST_SIZE];
    bool may_leave; /* or else the host is only mocked */
    enum phase phase;
    bool tool_closed;
    struct side tool, far;
    struct uplink uplink;
    int dialled; /* -1, or the uplink that was made for the tool's connect(2), until it becomes `far` */
    char far_name[HOST_SIZE]; /* that the far side's certificate was checked against */
    bool far_has_answered;
    struct reader *requests, *responses;
    struct evbuffer *part; /* of a body, on its way from one side to the other */
    struct exchange exchange;
    struct hold hold;
    struct event turn, timer;
};

/* session.c */
void session_start(struct inspection *inspection, struct connections *connections, int fd,
                   const struct tool_socket *socket, const char *host, bool may_leave);
/* Has the loop look at SESSION again. */
void session_wake(struct session *session);
/* Opens `far`, unless it is open to the exchange's host already. */
bool session_reach(struct session *session);
/* As connections_sweep. */
void session_sweep(struct session *session);
void session_close_far(struct session *session);
void session_close(struct session *session);

/* exchange.c. A step returns whether it got further. */
bool exchange_step(struct session *session);
/* Reads more of the request's body into `part`. On PIECE_BAD, the request has been refused. */
enum piece exchange_read_body(struct session *session);
/* Keeps `part` as more of BODY, if there is a recording. */
void exchange_record(struct session *session, struct buffer *body);
/* Goes on to the next request, or to closing. WHOLE: the response came to its end. */
void exchange_end(struct session *session, bool whole);

/* admit.c: whether the request may go on. If not, it has been refused, or is held until ANSWERED. */
bool admit_request(struct session *session, void (*answered)(void *session, bool allow));

/* forward.c */
void forward_start(struct session *session);
bool forward_step(struct session *session);
bool forward_tunnel_step(struct session *session);

/* answer.c. The first two end the exchange and the connection, with an error if none has been sent yet. */
void answer_error(struct session *session, unsigned status, const char *rule, const char *why);
/* Also logs a violation of RULE. */
void answer_refusal(struct session *session, unsigned status, const char *rule, const char *hint);
/* From the exchange's mock, or else from the recording. */
void answer_locally(struct session *session);
