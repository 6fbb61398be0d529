/* A running call's open questions: which clients get them, and how an answer reaches its supervisor. */
#pragma once

#include "programs/service/job.h"

/* Call it for each of the supervisor's events. A question that no client would get is denied at once. */
void asks_follow(struct job *job, json_t *event);
/* Sends the open questions to a request that has joined the call. */
void asks_repeat(const struct job *job, const struct rpc_request *rpc);
/* The method `answer`. */
int asks_handle_answer(const struct rpc_request *rpc, struct error *err);
