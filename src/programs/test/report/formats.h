/* The formats of a report, one file each. They only append text; report.c writes it. */
#pragma once

#include "lib/base/buffer.h"
#include "programs/test/report/results.h"

/* A format for stdout. `start` and `add` may be NULL. ITEM is the case that was added last. */
struct report_format {
    void (*start)(struct buffer *out, const struct test_results *results);
    void (*add)(struct buffer *out, const struct test_results *results, const struct case_result *item);
    void (*end)(struct buffer *out, const struct test_results *results);
};

extern const struct report_format report_console, report_tap, report_json;

void report_junit(struct buffer *out, const struct test_results *results);
/* Annotations, as GitHub's workflow commands. */
void report_github(struct buffer *out, const struct test_results *results);
