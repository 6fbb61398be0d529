/* From suites to cases. Whatever can be wrong with a suite is found here, before any case runs. */
#pragma once

#include "programs/test/case.h"
#include "sandbox/plan/caller.h"

enum {
    SUITE_MAX_CASES = 10000
};

/* NAMES are files, directories and shipped suites; none stands for all that are shipped. POLICIES: of -p. */
int suites_load(struct case_list *out, struct arena *arena, const struct string_list *names,
                const struct string_list *policies, const struct caller *caller, struct error *err);
