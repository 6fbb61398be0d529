/* Staged work in the service: what makes a keyed, staged call change its workdir exactly once. */
#pragma once

#include "programs/service/job.h"

/* JOB's result is stored, and its commit is due: commits, and then saves the job again. */
void changes_commit(struct job *job);
/* Discards the change of the attempt `job->earlier`, so that it cannot be committed, and then starts JOB. */
void changes_discard_earlier(struct job *job);
/* The methods diff, commit, discard, undo and redo. */
int changes_handle(const struct rpc_request *rpc, struct error *err);
