/* The cases of a run so far, and the verdict on them. Every form reads this. */
#pragma once

#include "lib/base/memory.h"
#include "programs/test/report/report.h"

enum tally_status {
    TALLY_PASSED,
    TALLY_FAILED,
    TALLY_SKIPPED,
    TALLY_OPEN,
    TALLY_STATUSES
};

struct tally_case {
    json_t *record;
    json_t *regressions; /* an array: how it differs from the baseline */
    enum tally_status status;
    bool known_open;      /* the baseline has it open too */
    bool newly_violating; /* it has a violation that the baseline's lacks */
};

struct tally {
    struct report_options options;
    struct {
        struct tally_case *items;
        size_t count;
    } cases;
    size_t counts[TALLY_STATUSES];
    json_t *regressions; /* those of all cases; at the end also the cases that are gone */
};

/* A status that is not known counts as a failure. */
enum tally_status tally_status_of(const json_t *record);
const char *tally_status_name(enum tally_status status);
/* Whether this case alone keeps the run from being green. */
bool tally_is_red(const struct tally_case *item);
size_t tally_count_red(const struct tally *tally);
/* Why the run is no pass where no case shows it; else NULL. */
const char *tally_shortfall(const struct tally *tally);
bool tally_is_green(const struct tally *tally);
