/* Checks, once the jail is dead, whether protected names that were absent have been created. */
#pragma once

#include "lib/result/violations.h"
#include "sandbox/monitor/touched.h"
#include "sandbox/plan/plan.h"

struct sweep {
    const struct plan *plan;
    struct string_list checked; /* absolute: files that the supervisor itself has written */
    struct touched *touched;
    bool was_watched;
    struct violations *log;
    struct notices *notices;
};

/* One that the tool could have made with no race is a violation. Any other is at most a notice. */
void sweep_absent_names(const struct sweep *sweep);
/* Logs a write to PATH that was found after the fact, and so has no process. */
void sweep_log_write(struct violations *log, const char *path, const char *rule, const char *hint);
/* The notice for a protected name that the tool was not seen to make. */
void sweep_report_appeared(struct notices *notices, const char *path);
