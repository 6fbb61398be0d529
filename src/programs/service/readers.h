/* The method `read_output`, and the requests of it that wait for more. */
#pragma once

#include "programs/service/job.h"

int readers_handle(const struct rpc_request *rpc, struct error *err);
/* Answers those of JOB that now have something to read; or ALL of them. */
void readers_wake(struct job *job, bool all);
void readers_refuse(struct job *job, const struct error *err);
/* Drops those of CLIENT unanswered, or with NULL all. */
void readers_forget(struct job *job, const struct service_client *client);
