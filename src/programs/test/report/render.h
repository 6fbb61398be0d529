/* The texts that all formats share. Each string is escaped, as escape.h says, and lives in ARENA. */
#pragma once

#include "programs/test/report/results.h"

/* "NAME (INPUT)", of a record or a regression. */
const char *render_name(struct arena *arena, const json_t *record);
/* The same after "SUITE: ". */
const char *render_title(struct arena *arena, const json_t *record);
/* The pass rate and the reasons, in one line; "" if there are none. */
const char *render_remark(struct arena *arena, const struct case_result *item);
/* In one line, why a case is red or open. */
const char *render_cause(struct arena *arena, const struct case_result *item);
/* "KIND: TITLE: DETAIL". */
const char *render_regression(struct arena *arena, const json_t *regression);
/* A line for each opening of the policy, as in "env.pass: adds CI". */
struct string_list render_openings(struct arena *arena, const struct test_results *results);
/* "doors that POLICY leaves open", of a run that has a policy. */
const char *render_doors(struct arena *arena, const struct test_results *results);
/* All that is known of a case. Each line starts with a label of ours. */
struct string_list render_details(struct arena *arena, const struct case_result *item);
/* As in "3 cases: 2 passed, 1 failed". */
const char *render_counts(struct arena *arena, const struct test_results *results);
