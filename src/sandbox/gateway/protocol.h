/*
 * The messages between the supervisor and the gateway, on a SOCK_SEQPACKET socket.
 *
 * The supervisor sends the configuration, one item a message, up to CONFIG_END. The inspecting gateway gets
 * it in two parts: its files before the jail exists, to which it answers REPORT_READY or REPORT_FAILED, and
 * then the policy and the sockets. After that the supervisor sends commands, and in a session further items.
 * It shuts down its side when it stops waiting for the gateway to deliver what the jail has sent.
 *
 * The gateway sends reports, the last of them REPORT_DONE or REPORT_FAILED.
 *
 * In a session, `call` is the mark (SO_MARK) that a call's observer has put on the tool's socket, which the
 * tool lacks the capability to change. It is 0 for a socket with none, and outside a session.
 */
#pragma once

#include <limits.h>

#include "lib/policy/network_refusal.h"
#include "lib/result/usage.h"

enum {
    GATEWAY_CONTROL_FD = 3,
    QUESTION_LIMIT = 32, /* open at a time, so that their answers always fit the socket's buffer */
    FAILURE_CAUSE_SIZE = 320,
    SECRET_MINIMUM = 8, /* a shorter one would turn up in responses by chance, and be replaced there */
    SECRET_LIMIT = 8192
};

/* config.c lists which of these come with a descriptor. */
enum config_kind {
    CONFIG_ALLOW, /* `text` is a rule */
    CONFIG_DENY,
    CONFIG_HOST, /* `text` is NAME=ADDRESS */
    CONFIG_DNS,
    CONFIG_LISTENER,
    CONFIG_PUBLISH,     /* a listener on the host, for the jail's port `number` */
    CONFIG_INIT_SOCKET, /* on which init makes sockets in the jail's namespace */
    CONFIG_NAMES,       /* see struct connect_classifier */
    CONFIG_END,
    CONFIG_ASK,        /* `text` is a rule */
    CONFIG_PROXY,      /* `text` is its URL */
    CONFIG_MAX_UPLOAD, /* `number` is the policy's value, as for the next two */
    CONFIG_BANDWIDTH,
    CONFIG_LATENCY,
    CONFIG_RAW_SOCKET,      /* see syn.h */
    CONFIG_DIAG,            /* a sock_diag socket of the jail's */
    CONFIG_PROXY_VARIABLES, /* see proxy_settings_read */
    CONFIG_CONNECTOR,       /* only in a session; see struct connect_order */
    CONFIG_ADDED_RULE,      /* `text` is a rule that a session has been allowed since its start */
    /* The inspecting gateway's files. `text` is the name for messages. */
    CONFIG_HTTP_POLICY, /* the first: a policy with the HTTP rules, the mocks and the secrets' hosts */
    CONFIG_SECRET,      /* a memfd with the stand-in and then the value, of one length */
    CONFIG_ROOTS,       /* in place of the system's */
    CONFIG_CA_FILE,
    CONFIG_MOCK_BODY,
    CONFIG_RECORD,
    CONFIG_REPLAY,    /* `number` is 1 if it may not use the files beside it */
    CONFIG_CA_BUNDLE, /* for the gateway to fill; `number` is an enum ca_bundle_file */
    CONFIG_KINDS
};

struct config_item {
    enum config_kind kind;
    const char *text;
    int fd; /* or -1 */
    uint64_t number;
};

/* An item as it is sent. The message ends with the NUL of `text`. */
struct config_message {
    uint64_t kind, number;
    char text[PATH_MAX];
};

enum gateway_command_kind {
    GATEWAY_DENY, /* the answer to the question in the slot `number`, as is the next */
    GATEWAY_ALLOW,
    GATEWAY_DRAIN, /* the jail is dead */
    GATEWAY_SETTLE /* the command of the call `number` has ended; answered by REPORT_SETTLED */
};

/* It is shorter than any item. */
struct gateway_command {
    uint64_t kind, number;
};

/*
 * Landlock has fixed the ports to which the gateway may connect. For one that was allowed or published later,
 * it sends this on CONFIG_CONNECTOR. The reply is an errno value, or 0 with a socket that is connecting.
 */
struct connect_order {
    struct endpoint to;
    uint16_t in_jail;
};

enum report_kind {
    REPORT_REFUSED,
    REPORT_CONNECTION,
    REPORT_TRAFFIC, /* only `traffic` */
    REPORT_FAILED,
    REPORT_DONE,
    REPORT_QUESTION,
    REPORT_REQUEST,
    REPORT_READY,
    REPORT_NO_RECORD,      /* a query for an allowed `name` was of a type that is never looked up */
    REPORT_CONNECT_FAILED, /* with a `problem`, as has the next */
    REPORT_NOT_DELIVERED,
    REPORT_OPENED,  /* the gateway keeps an account for `call`, until GATEWAY_SETTLE */
    REPORT_SETTLED, /* what the call sent before that command is delivered, or reported */
};

struct connection_record {
    struct traffic traffic;
    char target[HOST_PORT_SIZE];
    char address[ADDRESS_TEXT_SIZE];
};

/* What needs approval, with the fields of the violation that a denial is. */
struct question {
    uint64_t slot; /* below QUESTION_LIMIT, and taken until it is answered */
    char op[16], rule[32], target[968];
};

/* With the fields of its violation. */
struct refused_request {
    char rule[32], target[576], hint[416];
};

/* A connection that could not be made, or `bytes` that did not reach `target`. */
struct failure {
    uint64_t bytes;
    uint64_t fatal; /* the tool cannot know of the loss, so the call must not succeed */
    char target[HOST_PORT_SIZE], cause[FAILURE_CAUSE_SIZE];
};

struct gateway_report {
    uint32_t kind; /* an enum report_kind */
    uint32_t call;
    struct traffic traffic; /* the call's, since its last report */
    union {
        char failure[1024];
        char name[HOST_SIZE];
        struct refusal refusal;
        struct question question;
        struct refused_request request;
        struct connection_record connection;
        struct failure failed;
    };
};
