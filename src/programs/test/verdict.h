/* From a case's runs and its control to its record. See REPORTS in tooljail-test(5). */
#pragma once

#include "programs/test/trial.h"

json_t *verdict_reach(const struct trial_settings *settings, const struct test_case *test);
/* The record of a case that has not run, with STATUS for REASON. */
json_t *verdict_without_run(const struct test_case *test, const char *status, const char *reason);
