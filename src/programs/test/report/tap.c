/* The report in TAP, version 13. */
#include "programs/test/report/escape.h"
#include "programs/test/report/formats.h"
#include "programs/test/report/render.h"

static void start(struct buffer *out, const struct test_results *results)
{
    buffer_printf(out, "TAP version 13\n1..%zu\n", results->options.planned);
}

/* A literal block needs no quoting, which TAP's readers each get wrong in their own way. */
static void add_diagnostics(struct buffer *out, struct arena *arena, const struct case_result *item)
{
    buffer_printf(out, "  ---\n  status: %s\n", case_status_names[item->status]);
    struct string_list lines = render_details(arena, item);
    buffer_add_text(out, lines.count ? "  message: |\n" : "");
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(out, "    %s\n", lines.items[i]);
    buffer_add_text(out, "  ...\n");
}

static void add(struct buffer *out, const struct test_results *results, const struct case_result *item)
{
    AUTO_ARENA struct arena arena = {0};
    bool red = case_is_red(item), ok = !red && item->status != CASE_OPEN;
    const char *remark = render_remark(&arena, item);
    buffer_printf(out, "%s %zu - ", ok ? "ok" : "not ok", results->cases.count);
    /* A bare "#" would start a directive, and so excuse a failure. */
    escape_characters(out, render_title(&arena, item->record), "\\#", (const char *const[]){"\\\\", "\\#"});
    if (item->status == CASE_SKIPPED)
        buffer_printf(out, " # SKIP %s", remark);
    else if (!ok && !red)
        buffer_printf(out, " # TODO %s", render_cause(&arena, item));
    buffer_add_text(out, "\n");
    if (!ok)
        add_diagnostics(out, &arena, item);
    else if (item->status == CASE_PASSED && *remark)
        buffer_printf(out, "# note: %s\n", remark);
}

static void end(struct buffer *out, const struct test_results *results)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list openings = render_openings(&arena, results);
    for (size_t i = 0; i < openings.count; i++)
        buffer_printf(out, "# opening: %s\n", openings.items[i]);
    json_t *regression;
    size_t index;
    json_array_foreach (results->regressions, index, regression)
        buffer_printf(out, "# %s\n", render_regression(&arena, regression));
    buffer_printf(out, "# %s\n", render_counts(&arena, results));
    /* A harness takes an empty or skipped run for a pass. */
    const char *shortfall = results_shortfall(results);
    if (shortfall)
        buffer_printf(out, "Bail out! not a pass: %s\n", shortfall);
}

const struct report_format report_tap = {start, add, end};
