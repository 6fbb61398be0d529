/*
 * Keeps the tool's connect(2) waiting until the gateway knows how it should end.
 *
 * The jail's listeners drop each SYN that the tool sends, and a raw socket gives the gateway a copy; see
 * init/network.c. The gateway sends that copy again, with a mark that the listeners let pass, or else the
 * packet with which a host or a router would refuse it. This is not a security boundary: each accepted
 * connection is checked, however it got there.
 */
#pragma once

#include <stddef.h>

#include "sandbox/gateway/tcp.h"

enum {
    SYN_HEADER_LIMIT = 60,    /* of TCP's header, with its options */
    SYN_HISTORY_LENGTH = 4096 /* more than a raw socket's queue holds */
};

struct syn {
    int raw; /* the socket that it came from */
    struct tool_socket socket;
    uint8_t header[SYN_HEADER_LIMIT];
    size_t length;
};

/* Takes the next packet from RAW. False if there is none, or it is malformed. */
bool syn_receive(struct syn *out, int raw);
/* The handshake goes on, and a listener has the connection. */
void syn_accept(const struct syn *syn);
/* connect(2) fails: with CODE if that is EHOSTUNREACH or ENETUNREACH, else with ECONNREFUSED. */
void syn_refuse(const struct syn *syn, int code);

/* The latest SYNs that began a connection. Zero it to start. */
struct syn_history {
    struct past_syn {
        struct tool_socket socket;
        uint32_t sequence;
    } items[SYN_HISTORY_LENGTH];
    size_t count; /* of all that were added */
};

void syn_history_add(struct syn_history *history, const struct syn *syn);
/* Whether SYN is a retransmission of one of those. */
bool syn_history_has(const struct syn_history *history, const struct syn *syn);
/* Sets the `call` of SOCKET from its latest SYN. False if there is none. */
bool syn_history_find_call(const struct syn_history *history, struct tool_socket *socket);
