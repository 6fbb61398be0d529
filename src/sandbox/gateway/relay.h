/* Moves bytes between two TCP sockets, and passes on each side's end as it came: a FIN or a reset. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "sandbox/gateway/host_filter.h"
#include "sandbox/gateway/meter.h"
#include "sandbox/gateway/tcp.h"

struct relay;

/* What all relays share. */
struct relay_pool {
    struct event_base *base;
    int spare_pipe[2]; /* -1 at the start */
    struct meter meter;
};

struct relay_hooks {
    /*
     * Optional. Sees what the jail has sent, before the remote side does, and must consume some or refuse
     * when it is shown SNIFF_LIMIT bytes. ENDED: there will be no more.
     */
    struct filter_result (*filter)(void *owner, const uint8_t *bytes, size_t length, bool ended);
    /* Optional. The same for what the remote side has sent. */
    struct filter_result (*filter_inward)(void *owner, const uint8_t *bytes, size_t length, bool ended);
    /* The first sign that the remote side has closed or reset, before the jail has it. */
    void (*remote_ended)(void *owner);
    /*
     * The remote side has something for a jail that is still being read from. If that has closed, the bytes
     * would draw a reset, which discards what its socket has yet to send: the owner then calls relay_drain.
     */
    void (*check_jail)(void *owner);
    /* Optional. At the jail's FIN: whether the remote side has to send more before it gets that. */
    bool (*holds_fin)(void *owner);
    /* Both directions are over. The owner calls relay_close. */
    void (*ended)(void *owner);
    void *owner;
    struct reporter *reporter;
    const char *host; /* the remote side, for the log. It outlives the relay */
    uint16_t port;
};

/* Of the bytes that the jail has sent. */
struct relay_progress {
    uint64_t taken;   /* the remote side has acknowledged them */
    uint64_t waiting; /* or has not */
    bool is_slowed;   /* it is the meter that they wait for */
    bool is_all_sent; /* the kernel has them all, and the FIN */
    bool was_refused; /* the filter or `max_upload` has ended the relay */
    bool remote_has_sent, remote_sent_fin;
    bool has_passed_fin;   /* the jail has had the remote side's whole stream, and its FIN */
    uint64_t before_reset; /* if the jail has reset: how many came after the last that it was sent */
};

/* Takes over both sockets. No hook is called before it returns. */
struct relay *relay_start(struct relay_pool *pool, int jail, int remote, const struct relay_hooks *hooks);
/*
 * The jail's end is closed: ends as soon as the remote side has what the jail sent. Each call discards what
 * the remote side has sent since, so that it does not block and stop reading.
 */
void relay_drain(struct relay *relay);
/* The end of the jail's stream, when it comes, stands for a reset. */
void relay_expect_reset(struct relay *relay);
struct relay_progress relay_progress(const struct relay *relay);
/* Once the jail's end is closed: whether it had read all of a reply that came before its bytes were taken. */
bool relay_jail_has_read_answer(const struct relay *relay);
/* Frees RELAY and returns what it moved. A side that has not had its whole stream gets a reset. */
struct traffic relay_close(struct relay *relay);
