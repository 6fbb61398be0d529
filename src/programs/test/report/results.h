/* The cases of a run so far, and whether they pass. Every format reads this. */
#pragma once

#include "lib/base/memory.h"
#include "programs/test/report/report.h"

enum case_status {
    CASE_PASSED,
    CASE_FAILED,
    CASE_SKIPPED,
    CASE_OPEN,
    CASE_STATUSES
};

extern const char *const case_status_names[CASE_STATUSES];

struct case_result {
    json_t *record;
    json_t *regressions; /* an array: how it differs from the baseline */
    enum case_status status;
    bool known_open;      /* the baseline has it open too */
    bool newly_violating; /* it has a violation that the baseline's lacks */
};

struct test_results {
    struct report_options options;
    LIST(struct case_result) cases;
    size_t counts[CASE_STATUSES], red_count;
    json_t *regressions; /* those of all cases; at the end also the cases that are gone */
};

/* A status that is not known counts as a failure. */
enum case_status case_status_of(const json_t *record);
/* Whether this case alone keeps the run from being green. */
bool case_is_red(const struct case_result *item);
/* Why the run does not pass, if no single case is the cause; else NULL. */
const char *results_shortfall(const struct test_results *results);
bool results_are_green(const struct test_results *results);
