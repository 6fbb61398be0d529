/* A running call's open questions: who hears of them, and how an answer reaches its supervisor. */
#pragma once

#include "programs/service/job.h"

/* Sees each EVENT of the supervisor's. A question that no client hears of is denied at once. */
void asks_follow(struct job *job, json_t *event);
/* Tells a request that has joined the call of the questions that are open. */
void asks_repeat(const struct job *job, const struct rpc_request *rpc);
/* The method `answer`. */
int asks_handle_answer(const struct rpc_request *rpc, struct error *err);
