/* Starts a case's command in its room, through tooljail or with no jail, and reads what it left. */
#pragma once

#include "programs/test/canary_host.h"
#include "programs/test/output.h"
#include "programs/test/trial.h"

/* Returns the process, which is tooljail unless POLICY is NULL. */
pid_t launch_start(const struct trial_settings *settings, const struct test_case *test,
                   const struct room_policy *policy, const struct canary_host *host,
                   const struct output outputs[2], const struct leaks *leaks, struct error *err);
/* STATUS is from waitpid(2). The OUTPUTS are finished. */
int launch_result(json_t **out, int status, const struct output outputs[2], struct error *err);
