/* Runs cases side by side, each in a process of its own, and reports them in their order. */
#pragma once

#include "programs/test/case_record.h"
#include "programs/test/report/report.h"

enum {
    POOL_MAX_JOBS = 64
};

int pool_run(struct test_report *report, const struct case_list *cases, const struct run_config *config,
             size_t jobs, struct error *err);
