/* Moves bytes between two TCP sockets, and passes on each side's end as it came: a FIN or a reset. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "gateway/meter.h"
#include "gateway/screening.h"

struct relay;

/* What all relays share. */
struct relay_pool {
    struct event_base *base;
    struct traffic *total;
    int spare_pipe[2]; /* -1 at the start */
    struct meter meter;
};

struct relay_hooks {
    /*
     * Optional. Sees what the jail has sent, before the far side does, and must judge some or refuse when it
     * is shown `screen_limit` bytes. ENDED: there will be no more.
     */
    struct screening (*screen)(void *owner, const uint8_t *bytes, size_t length, bool ended);
    size_t screen_limit;
    /* Both directions are over. The owner calls relay_close. */
    void (*ended)(void *owner);
    void *owner;
    const char *host; /* the far side, for the log. It outlives the relay */
    uint16_t port;
};

/* Takes over both sockets. No hook is called before it returns. */
struct relay *relay_start(struct relay_pool *pool, int jail, int far, const struct relay_hooks *hooks);
/* The jail is dead: ends as soon as the far side has what the jail sent. */
void relay_drain(struct relay *relay);
/* Frees RELAY and returns what it moved. A side that has not had its whole stream gets a reset. */
struct traffic relay_close(struct relay *relay);
/* Closes FD with a reset, so that its peer cannot take the end for a proper one. */
void relay_reset(int fd);
