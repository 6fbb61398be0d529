/* What a call's supervisor sends: its events, the tool's output, and the result. */
#pragma once

#include "programs/service/job.h"

/* Makes `job->supervisor` ready to be started. From then on, what comes from it takes JOB to job_save. */
void job_reports_expect(struct job *job);
