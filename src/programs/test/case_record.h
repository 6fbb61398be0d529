/* Runs a case and its control, and makes its record. See REPORTS in tooljail-test(5). */
#pragma once

#include "programs/test/case_run.h"

json_t *case_record_run(const struct run_config *config, const struct test_case *test);
/* The record of a case that has not run, with STATUS for REASON. */
json_t *case_record_without_run(const struct test_case *test, const char *status, const char *reason);
