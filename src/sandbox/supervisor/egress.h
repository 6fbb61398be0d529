/* The supervisor's side of the gateway: starts it on the first packet, and takes its reports. */
#pragma once

#include <stdint.h>

#include "lib/base/loop.h"
#include "lib/policy/network_plan.h"
#include "sandbox/monitor/connect.h"
#include "sandbox/supervisor/egress_call.h"

/* Called from the loop, and from egress_drain to egress_finish. */
struct egress_hooks {
    /* The gateway could not start, or died. The owner ends the call, or the session. */
    void (*failed)(void *owner, const struct error *err);
    /* Only in a session: the call that a report with MARK is for. Never NULL. */
    struct egress_call *(*find_call)(void *owner, uint32_t mark);
    /* Only in a session: REPORT_OPENED and REPORT_SETTLED. */
    void (*opened)(void *owner, uint32_t mark), (*settled)(void *owner, uint32_t mark);
    void *owner;
};

/* A socket that the gateway will serve, or a rule that a session has added. */
struct gateway_item {
    struct config_item item;
    struct watch first_packet; /* until the gateway has it */
};

struct egress {
    struct arena arena;
    struct connect_classifier classifier; /* also for the observer's thread, from egress_start on */
    struct egress_hooks hooks;
    struct egress_call call; /* for the owner to set up before egress_start, unless it has `find_call` */
    const struct network_policy *policy; /* as it was at the start */
    const char *program;
    struct loop *loop;
    LIST(struct gateway_item *) items;
    size_t items_sent;
    LIST(struct gateway_command) commands; /* in the heap: those that the socket has had no room for */
    int proxy_variables;                   /* or -1 */
    int init_socket;                       /* a session's INIT_SOCKET_SESSION; or -1 */
    struct watch control;
    struct watch connector; /* in a session that has a gateway; see egress_growth.h */
    pid_t gateway;          /* 0 unless it runs */
    bool is_offline;        /* for the owner to set: it replays a recording */
    bool is_launched, finishing;
    uint64_t reported_us; /* the time of the latest report */
};

/*
 * Before the jail exists, so that a `publish` port in use refuses the call. GATEWAY is the helper's path.
 * POLICY and PLAN must outlive *OUT, which takes over the PROXY_VARIABLES of a struct gateway_config, and
 * needs egress_destroy even after a failure. The gateway dies with the thread that runs the loop.
 */
int egress_create(struct egress **out, const struct network_policy *policy, const struct network_plan *plan,
                  const char *gateway, int proxy_variables, struct error *err);
/* "policy" or "environment"; NULL if the call has no proxy. */
const char *egress_proxy_source(const struct egress *egress);
/* Starts the gateway now, not on the first packet. `control.fd` is then the socket to it. */
int egress_spawn(struct egress *egress, struct error *err);
/* Takes over the SOCKETS that init has opened for the plan. */
void egress_start(struct egress *egress, struct loop *loop, const int *sockets,
                  const struct egress_hooks *hooks);
/* Gives the gateway one more item, at once if it runs. Takes over its descriptor. */
void egress_add(struct egress *egress, struct config_item item);
/* A listener on the host's 127.0.0.1. With a *PORT of 0 it takes any that is free, and sets that. Sets errno.
 */
int egress_listen(uint16_t *port);
void egress_answer(struct egress *egress, uint64_t slot, bool allow);
/* Takes the reports that have come, without waiting for the loop. */
void egress_catch_up(struct egress *egress);
/* Sends GATEWAY_SETTLE. False if there is no gateway, and no packet that needs one. */
bool egress_settle(struct egress *egress, uint32_t mark);
/* The gateway has had to report every second SINCE_US. If it has long been silent, it has failed. */
void egress_check_silence(struct egress *egress, uint64_t since_us);
/* The jail is dead: the gateway is to deliver what it sent, and end. */
void egress_drain(struct egress *egress);
/* Takes reports until INTERRUPT is readable, the deadline, or its end. Returns whether it has ended. */
bool egress_await(struct egress *egress, int interrupt, uint64_t deadline_us);
/* Has the gateway give up what is left, collects the remaining reports and reaps it. */
void egress_finish(struct egress *egress);
/* Takes NULL. */
void egress_destroy(struct egress *egress);
