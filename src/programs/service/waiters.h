/* The requests that wait for a call: the events that they get, and their answers. */
#pragma once

#include "programs/service/job.h"

enum waiter_wish {
    WANTS_RESULT,
    WANTS_STATUS, /* {state, id, result}, once there is a result */
    WANTS_START,  /* the same, as soon as the call has started */
    WANTS_END,    /* the same, once no process of the call is left */
};

struct waiter {
    struct waiter *next;
    struct rpc_request rpc;
    enum waiter_wish wish;
    bool wants_events;
};

/* Holds RPC. */
void waiters_add(struct job *job, const struct rpc_request *rpc, enum waiter_wish wish, bool wants_events);
/* Whether a client wants JOB's events; and whether such a client has too much to read. */
bool waiters_follow(const struct job *job);
bool waiters_are_behind(const struct job *job);
void waiters_publish(struct job *job, json_t *event);
/* For an event that is not the supervisor's. Frees FIELDS. */
void waiters_publish_own(struct job *job, const char *type, json_t *fields);
/* Answers those for whom JOB has come far enough. */
void waiters_answer(struct job *job);
void waiters_refuse(struct job *job, const struct error *err);
/* Drops those of CLIENT unanswered, or with NULL all. */
void waiters_forget(struct job *job, const struct service_client *client);
/* Answers RPC with the status of a call that has RESULT, and of one that has none yet. */
void waiters_answer_status(const struct rpc_request *rpc, json_t *result, bool alive);
void waiters_answer_unfinished(const struct rpc_request *rpc, const struct job *job);
