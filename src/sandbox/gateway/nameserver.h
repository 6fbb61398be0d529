/* Carries the jail's DNS queries and their answers, over UDP and TCP. */
#pragma once

#include <event2/event.h>

#include "sandbox/gateway/dns.h"

struct nameserver {
    struct dns dns;
    struct event_base *base;
    size_t stream_count;
};

/* An event's callback: answers one datagram on FD. */
void nameserver_on_datagram(int fd, short events, void *nameserver);
/* Takes over the TCP connection FD, and serves it until it ends. */
void nameserver_add_stream(struct nameserver *nameserver, int fd);
