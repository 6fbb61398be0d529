/* Staged work in the service: what makes a keyed, staged call change its workdir exactly once. */
#pragma once

#include "programs/service/job.h"

/* JOB's result is stored, and its commit is due: sees that through, and saves the job again. */
void changes_commit(struct job *job);
/* Makes sure that the attempt `job->earlier` has left nothing and never will, and only then starts JOB. */
void changes_clear_way(struct job *job);
/* The socket's diff, commit, discard, undo and redo, for the call ID. VERB lasts for ever. */
int changes_ask(struct service *service, const struct ticket *ticket, const char *verb, const char *id,
                struct error *err);
