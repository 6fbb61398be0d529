/* The supervisor's side of the gateway: starts it on the first packet, and takes its reports. */
#pragma once

#include <stdint.h>

#include "lib/base/loop.h"
#include "lib/policy/network_plan.h"
#include "lib/result/finding.h"
#include "lib/result/notices.h"
#include "sandbox/gateway/protocol.h"
#include "sandbox/monitor/connect.h"

/* Called from the loop, and from egress_drain to egress_finish. */
struct egress_hooks {
    void (*refused)(void *owner, const struct finding *finding);
    /*
     * An allowed connection has ended. TARGET is HOST:PORT as asked for. ADDRESS is the one that answered,
     * "" if none did, or "published" for a connection into the jail.
     */
    void (*connection)(void *owner, const char *target, const char *address, struct traffic traffic);
    /* The owner calls egress_answer, now or later. False if the question's slot is taken. */
    bool (*asked)(void *owner, const struct question *question);
    /* The gateway could not start, or died. The owner ends the call. */
    void (*failed)(void *owner, const struct error *err);
    void *owner;
    struct notices *notices;
};

/* A socket that the gateway will serve, kept here until it runs. */
struct gateway_socket {
    struct watch watch;
    enum config_kind kind;
    uint16_t port;
};

struct egress {
    struct arena arena;
    struct connect_classifier classifier; /* also for the observer's thread, from egress_start on */
    struct egress_hooks hooks;
    const char *program;
    LIST(struct gateway_socket) sockets;
    int proxy_variables; /* or -1 */
    struct watch control;
    pid_t gateway; /* 0 unless it runs */
    bool finishing;
    uint64_t reported_us;            /* while finishing: the time of the latest report */
    size_t connect_failures, losses; /* how many were reported */
    struct error loss;               /* the first that the tool cannot know of; else its message is empty */
    struct traffic traffic;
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
void egress_answer(const struct egress *egress, uint64_t slot, bool allow);
/* The jail is dead: the gateway is to deliver what it sent, and end. */
void egress_drain(struct egress *egress);
/* Takes reports until INTERRUPT is readable, the deadline, or its end. Returns whether it has ended. */
bool egress_await(struct egress *egress, int interrupt, uint64_t deadline_us);
/* Has the gateway give up what is left, collects the remaining reports and reaps it. */
void egress_finish(struct egress *egress);
/* Takes NULL. */
void egress_destroy(struct egress *egress);
