/*
 * What the supervisor and the gateway say to each other, one record a message, on a SOCK_SEQPACKET socket.
 *
 * The supervisor sends orders up to ORDER_START, then only answers, and ORDER_DRAIN when the jail is dead. It
 * shuts down its side when it will wait no longer for the gateway to deliver what the jail has sent.
 * The gateway sends reports, the last of them REPORT_DONE or REPORT_FAILED.
 */
#pragma once

#include "lib/policy/network_refusal.h"
#include "lib/result/usage.h"

enum {
    GATEWAY_CONTROL_FD = 3,
    QUESTION_LIMIT = 32, /* open at a time, so that their answers always find room on the line */
    FAILURE_CAUSE_SIZE = 320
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
    ORDER_SYNS, /* with a raw socket; see syn.h */
    ORDER_DIAG, /* with a sock_diag socket of the jail's */
    ORDER_DRAIN,
    ORDER_PROXY_VARIABLES, /* with a file; see proxy_settings_read */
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
    REPORT_READY,          /* see briefing.h */
    REPORT_NO_RECORD,      /* a query for an allowed `name` was of a type that is never looked up */
    REPORT_CONNECT_FAILED, /* with a `problem`, as has the next */
    REPORT_NOT_DELIVERED,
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

/* A connection that could not be made, or `bytes` that did not reach `target`. */
struct failure {
    uint64_t bytes;
    uint64_t fatal; /* the tool cannot know of the loss, so the call must not succeed */
    char target[HOST_PORT_SIZE], cause[FAILURE_CAUSE_SIZE];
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
        struct failure problem;
    };
};
