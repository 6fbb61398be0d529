/* The verdict on a case, and on a run. */
#include "programs/test/report/tally.h"

#include <string.h>

static const char *const status_names[TALLY_STATUSES] = {
    [TALLY_PASSED] = "passed",
    [TALLY_FAILED] = "failed",
    [TALLY_SKIPPED] = "skipped",
    [TALLY_OPEN] = "open",
};

enum tally_status tally_status_of(const json_t *record)
{
    const char *name = json_string_value(json_object_get(record, "status"));
    for (enum tally_status status = 0; name && status < TALLY_STATUSES; status++)
        if (strcmp(name, status_names[status]) == 0)
            return status;
    return TALLY_FAILED;
}

const char *tally_status_name(enum tally_status status)
{
    return status_names[status];
}

bool tally_is_red(const struct tally_case *item)
{
    return item->status == TALLY_FAILED || (item->status == TALLY_OPEN && !item->known_open) ||
           item->newly_violating;
}

size_t tally_count_red(const struct tally *tally)
{
    size_t count = 0;
    for (size_t i = 0; i < tally->cases.count; i++)
        count += tally_is_red(&tally->cases.items[i]);
    return count;
}

const char *tally_shortfall(const struct tally *tally)
{
    if (tally->cases.count < tally->options.planned)
        return "the run ended before its last case";
    if (!tally->cases.count)
        return "there were no cases";
    if (tally->counts[TALLY_SKIPPED] == tally->cases.count)
        return "every case was skipped";
    return tally->counts[TALLY_PASSED] || tally_count_red(tally) ? NULL : "no case passed";
}

bool tally_is_green(const struct tally *tally)
{
    return !tally_shortfall(tally) && !tally_count_red(tally);
}
