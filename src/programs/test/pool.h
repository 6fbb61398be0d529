/* Runs cases side by side, each in a process of its own, and reports them in their order. */
#pragma once

#include "programs/test/report/report.h"
#include "programs/test/verdict.h"

enum {
    POOL_MAX_JOBS = 64
};

int pool_run(struct report *report, const struct case_list *cases, const struct trial_settings *settings,
             size_t jobs, struct error *err);
