/*
 * What the supervisor and the gateway say to each other, one record a message, on a SOCK_SEQPACKET socket.
 *
 * The supervisor sends orders up to ORDER_START, then only answers, and shuts down its side when the jail is
 * dead.
 * The gateway sends reports, the last of them REPORT_DONE or REPORT_FAILED.
 */
#pragma once

#include "policy/network_refusal.h"

enum {
    GATEWAY_CONTROL_FD = 3,
    QUESTION_LIMIT = 32,      /* open at a time, so that their answers always find room on the line */
    GATEWAY_GRACE_SECONDS = 3 /* to deliver what a dead jail has sent */
};

enum order_kind {
    ORDER_ALLOW, /* `text` is a rule */
    ORDER_DENY,
    ORDER_HOST, /* `text` and `address` are a pair of `hosts` */
    /* Each of these five comes with a descriptor. */
    ORDER_DNS,
    ORDER_LISTENER,
    ORDER_PUBLISH, /* a listener on the host, for the jail's `port` */
    ORDER_SERVICE, /* see network_serve */
    ORDER_NAMES,   /* see struct connect_classifier */
    ORDER_START,
    ORDER_ASK,   /* `text` is a rule */
    ORDER_PROXY, /* `text` is its URL */
    /* Each of these has a `number`: the policy's value, or the place of the question that it answers. */
    ORDER_MAX_UPLOAD,
    ORDER_BANDWIDTH,
    ORDER_LATENCY,
    ORDER_YES,
    ORDER_NO,
};

struct order {
    uint16_t kind; /* an enum order_kind */
    uint16_t port;
    uint64_t number;
    char text[NETWORK_RULE_SIZE];
    char address[ADDRESS_TEXT_SIZE];
};

enum report_kind {
    REPORT_REFUSED,
    REPORT_CONNECTION,
    REPORT_TRAFFIC, /* only the totals */
    REPORT_FAILED,
    REPORT_DONE,
    REPORT_QUESTION,
    REPORT_REQUEST,
    REPORT_READY,     /* see briefing.h */
    REPORT_NO_RECORD, /* a query for an allowed `name` was of a type that is never looked up */
};

/* As the jail sees it. */
struct traffic {
    uint64_t sent_bytes, received_bytes;
};

struct connection_record {
    struct traffic traffic;
    char target[HOST_PORT_SIZE];
    char address[ADDRESS_TEXT_SIZE];
};

/* What needs a yes, in the words of the violation that it is without one. */
struct question {
    uint64_t place; /* below QUESTION_LIMIT, and taken until it is answered */
    char op[16], rule[32], target[968];
};

/* In the words of the violation that it is. */
struct refused_request {
    char rule[32], target[576], hint[416];
};

struct report {
    uint64_t kind;        /* an enum report_kind */
    struct traffic total; /* of the call so far */
    union {
        char failure[1024];
        char name[HOST_SIZE];
        struct refusal refusal;
        struct question question;
        struct refused_request request;
        struct connection_record connection;
    };
};
