/* An earlier run's JSON report, and how this run differs from it. */
#pragma once

#include "programs/test/report/results.h"

/* A zeroed baseline is none, and nothing differs from it. */
struct baseline {
    json_t *unmatched; /* for each suite, name and input, the earlier records that no case has matched yet */
    json_t *openings;  /* NULL if the report does not list them */
};

int baseline_load(struct baseline *out, const char *path, struct error *err);
/* Fills in the regressions of ITEM, `known_open` and `newly_violating`. */
void baseline_compare(struct baseline *baseline, struct case_result *item);
/* Adds a regression for each of OPENINGS that the earlier run did not have. */
void baseline_add_openings(const struct baseline *baseline, const json_t *openings, json_t *regressions);
/* Adds a regression for each earlier case that this run did not have. */
void baseline_add_gone(const struct baseline *baseline, json_t *regressions);
void baseline_free(struct baseline *baseline);
