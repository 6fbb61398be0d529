/* The report of `tooljail test`. Every format is made from the records of tooljail-test(5), REPORTS. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/error.h"

struct report_options {
    bool json, tap;               /* what stdout gets; with neither, plain lines */
    const char *junit, *baseline; /* files, or NULL */
    const char *policy;           /* the name of what -p gave, or NULL */
    json_t *openings;             /* of that policy: an array, which outlives the report */
    size_t planned;               /* how many cases will come */
};

struct test_report;

/* Reads the baseline and opens the JUnit file, so that neither fails after the cases have run. */
int report_open(struct test_report **out, const struct report_options *options, struct error *err);
/* Takes the next case's record, and prints it at once where the format allows. */
void report_add(struct test_report *report, json_t *record);
/* Writes the summary and the files, and frees REPORT. *GREEN: the run counts as a pass. */
int report_close(struct test_report *report, bool *green, struct error *err);
