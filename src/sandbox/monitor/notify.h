/* A seccomp notification as the dispatcher's clients get it, and the reply that they return. */
#pragma once

#include <linux/seccomp.h>

#include "sandbox/monitor/decode.h"

/* A thread of the tool's, stopped in a call that the filter has trapped. */
struct trapped_call {
    int listener; /* -1 for a call that the tripwire has heard, which is over and takes no reply */
    const struct seccomp_notif *request;
    pid_t tid;
    bool is_native;                  /* of the machine's own ABI */
    const struct watched_call *call; /* NULL if it is not watched, or the policy denies it */
    const struct decoded *decoded;   /* if there is a `call` */
    const struct classifier *files;
    struct finding *finding; /* a client fills it for notify_logged */
};

enum notify_action {
    NOTIFY_NOT_MINE,  /* the next client gets the call */
    NOTIFY_CONTINUE,  /* the kernel runs the call, under the jail's mounts and Landlock */
    NOTIFY_RETURN,    /* the call returns `value`, or fails if that is a negated errno value */
    NOTIFY_RETURN_FD, /* an open returns a copy of the descriptor `value`, which the reply owns */
    NOTIFY_NO_REPLY,  /* the thread is gone or about to be killed, or the tracer replies later */
};

struct notify_reply {
    enum notify_action action;
    long value;
    bool closes_on_exec, has_finding;
};

typedef struct notify_reply notify_client(void *owner, const struct trapped_call *trapped);

extern const struct notify_reply notify_not_mine, notify_continue, notify_no_reply;
struct notify_reply notify_return(long value);
struct notify_reply notify_return_fd(const struct trapped_call *trapped, int fd);
/* REPLY, once the trapped call's `finding` has been logged. */
struct notify_reply notify_logged(struct notify_reply reply);
/* Only for the dispatcher, and for the tracer's late replies. */
void notify_send(int listener, uint64_t id, struct notify_reply reply);

/* NUMBER counts from 1, as in struct watched_call. For 0 the result is 0. */
uint64_t trapped_argument(const struct trapped_call *trapped, unsigned number);
/* If not, the tid may have been reused by another process, and whatever was read through it is void. */
bool trapped_is_waiting(const struct trapped_call *trapped);
/* The thread's memory, to write to, or -1. An unprivileged caller cannot open it unless it is dumpable. */
int trapped_open_memory(const struct trapped_call *trapped);
