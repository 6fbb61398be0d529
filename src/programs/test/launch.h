/* Starts a case's command on its test host, through tooljail or with no jail, and reads its result. */
#pragma once

#include "programs/test/canary_host.h"
#include "programs/test/case_run.h"
#include "programs/test/output.h"

/* Returns the process, which is tooljail unless POLICY is NULL. */
pid_t launch_start(const struct run_config *config, const struct test_case *test,
                   const struct test_policy *policy, const struct canary_host *host,
                   const struct output outputs[2], const struct leaks *leaks, struct error *err);
/* STATUS is from waitpid(2). The OUTPUTS are finished. */
int launch_result(json_t **out, int status, const struct output outputs[2], struct error *err);
