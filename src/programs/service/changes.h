/* Staged work in the service: what makes a keyed, staged call change its workdir exactly once. */
#pragma once

#include "programs/service/job.h"

/* JOB's result is stored, and its commit is due: sees that through, and saves the job again. */
void changes_commit(struct job *job);
/* Makes sure that the attempt `job->earlier` has left nothing and never will, and only then starts JOB. */
void changes_clear_way(struct job *job);
/* The methods diff, commit, discard, undo and redo. */
int changes_handle(const struct rpc_request *rpc, struct error *err);
