/*
 * The service's sessions, from their start to their stored result. Each is a supervisor that is the service's
 * child. An idle one costs the service no descriptor: each request has a connection of its own.
 */
#pragma once

#include <sys/queue.h>

#include "lib/result/result.h"
#include "lib/rpc/server.h"
#include "programs/service/request.h"
#include "sandbox/session/registry.h"

#define EACH_SESSION(session, service)                                                                       \
    for (struct served_session * (session) = TAILQ_FIRST(&(service)->sessions.all); (session);               \
         (session) = TAILQ_NEXT((session), link))

/* Calls for a session wait in the queue unless it is live. */
enum served_state {
    SERVED_STARTING,
    SERVED_LIVE,
    SERVED_ENDING,
};

struct served_session {
    TAILQ_ENTRY(served_session) link;
    struct service *service;
    enum served_state state;
    char name[SESSION_NAME_MAX + 1], id[RESULT_ID_SIZE];
    pid_t pid; /* 0 once it is reaped */
    size_t exchanges;

    json_t *terms;        /* see session_terms.h */
    struct limits limits; /* the most that a call may ask for */
    char policy_sha256[POLICY_SHA256_SIZE], boundary_sha256[POLICY_SHA256_SIZE];

    json_t *restart;         /* or NULL: the notice of why the one before it ended, until a client has it */
    json_t *previous_reason; /* or NULL */
    json_t *failure;         /* or NULL: why its jail could not be built */
    json_t *ending;          /* or NULL: the supervisor's {"reason", "result"} */
    const char *stop_reason; /* or NULL: why the service stops it */
    bool is_closed;          /* a client has asked for its end */
    bool has_new_workdir;
    uid_t closed_by;
    struct session_waiter *waiters; /* see session_methods.h */
};

/* Set `max`; zero the rest. */
struct sessions {
    size_t max;
    TAILQ_HEAD(, served_session) all;
    size_t count;
    size_t exchanges;  /* with supervisors, and with the processes that remove workdirs */
    json_t *variables; /* by name, the terms of ended sessions whose variables the store withholds */
};

/* Or NULL. */
struct served_session *sessions_find(const struct service *service, const char *name);
/*
 * Sets *OUT to the session that PARAMS name, and starts it if there is none. Unless it is ending, PARAMS are
 * checked against it, and unless METHOD is session_open, built as REQUEST. Fails with an rpc_code.
 */
int sessions_obtain(struct served_session **out, struct request *request, struct service *service,
                    const char *method, json_t *params, uid_t uid, struct error *err);
/* A connection to its supervisor. ENOENT: that has gone, and the session is now ending. */
int sessions_connect(struct served_session *session, struct error *err);
/* REASON is a literal that completes "the session ended ...". */
void sessions_stop(struct served_session *session, const char *reason);

/* After SIGCHLD. */
void sessions_reap(struct service *service);
/* After the policies are loaded again: stops each session that would now get another jail. */
void sessions_review(struct service *service);
/* Kills what is left. */
void sessions_destroy(struct service *service);
