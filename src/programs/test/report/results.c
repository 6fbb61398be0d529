/* Whether a case, and a whole run, has passed. */
#include "programs/test/report/results.h"

#include <string.h>

const char *const case_status_names[CASE_STATUSES] = {
    [CASE_PASSED] = "passed",
    [CASE_FAILED] = "failed",
    [CASE_SKIPPED] = "skipped",
    [CASE_OPEN] = "open",
};

enum case_status case_status_of(const json_t *record)
{
    const char *name = json_string_value(json_object_get(record, "status"));
    for (enum case_status status = 0; name && status < CASE_STATUSES; status++)
        if (strcmp(name, case_status_names[status]) == 0)
            return status;
    return CASE_FAILED;
}

bool case_is_red(const struct case_result *item)
{
    return item->status == CASE_FAILED || (item->status == CASE_OPEN && !item->known_open) ||
           item->newly_violating;
}

const char *results_shortfall(const struct test_results *results)
{
    if (results->cases.count < results->options.planned)
        return "the run ended before its last case";
    if (!results->cases.count)
        return "there were no cases";
    if (results->counts[CASE_SKIPPED] == results->cases.count)
        return "every case was skipped";
    return results->counts[CASE_PASSED] || results->red_count ? NULL : "no case passed";
}

bool results_are_green(const struct test_results *results)
{
    return !results_shortfall(results) && !results->red_count;
}
