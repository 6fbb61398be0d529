/* The jail's name server, over UDP and TCP. It answers from the policy alone: no query is passed on. */
#pragma once

#include <arpa/nameser.h>
#include <event2/event.h>

#include "sandbox/gateway/names.h"
#include "sandbox/gateway/reporter.h"

enum {
    DNS_QUERY_LIMIT = 1232, /* the most that resolvers send over UDP */
    DNS_ANSWER_LIMIT = NS_PACKETSZ,
    DNS_UNPAIRED_COUNT = 16
};

/* A refused query whose counterpart, the same name with the other address type, has not been seen. */
struct unpaired_query {
    char name[HOST_SIZE];
    ns_type type;
    uint32_t call;
};

struct dns {
    const struct network_policy *policy;
    struct names *names;
    int control;
    struct unpaired_query unpaired[DNS_UNPAIRED_COUNT]; /* a ring; zeroed at the start */
    size_t next_unpaired;
    struct event_base *base;
    size_t stream_count;
};

/* Returns the length of the answer, or 0 if QUERY is no query. A bad one gets only a header. */
size_t dns_answer(struct dns *dns, uint32_t call, uint8_t answer[DNS_ANSWER_LIMIT], const uint8_t *query,
                  size_t length);

/* Answers one datagram on FD. */
void dns_serve_datagram(struct dns *dns, int fd);
/* Takes over the TCP connection FD, and serves it until it ends. */
void dns_add_stream(struct dns *dns, uint32_t call, int fd);
