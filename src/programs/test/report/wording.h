/* The words that all forms share. Each string is inert, as inert.h says, and lives in ARENA. */
#pragma once

#include "programs/test/report/tally.h"

/* "NAME (INPUT)", of a record or a regression. */
const char *wording_name(struct arena *arena, const json_t *record);
/* The same after "SUITE: ". */
const char *wording_title(struct arena *arena, const json_t *record);
/* The pass rate and the reasons, in one line; "" if there are none. */
const char *wording_remark(struct arena *arena, const struct tally_case *item);
/* In one line, why a case is red or open. */
const char *wording_cause(struct arena *arena, const struct tally_case *item);
/* "KIND: TITLE: DETAIL". */
const char *wording_regression(struct arena *arena, const json_t *regression);
/* A line for each opening of the policy, as in "env.pass: adds CI". */
struct string_list wording_openings(struct arena *arena, const struct tally *tally);
/* "doors that POLICY leaves open", of a run that has a policy. */
const char *wording_doors(struct arena *arena, const struct tally *tally);
/* All that is known of a case. Each line starts with a word of ours. */
struct string_list wording_details(struct arena *arena, const struct tally_case *item);
/* As in "3 cases: 2 passed, 1 failed". */
const char *wording_counts(struct arena *arena, const struct tally *tally);
