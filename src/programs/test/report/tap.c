/* The report in TAP, version 13. */
#include "programs/test/report/forms.h"
#include "programs/test/report/inert.h"
#include "programs/test/report/wording.h"

static void start(struct buffer *out, const struct tally *tally)
{
    buffer_printf(out, "TAP version 13\n1..%zu\n", tally->options.planned);
}

/* A literal block needs no quoting, which TAP's readers each get wrong in their own way. */
static void add_diagnostics(struct buffer *out, struct arena *arena, const struct tally_case *item)
{
    buffer_printf(out, "  ---\n  status: %s\n", tally_status_name(item->status));
    struct string_list lines = wording_details(arena, item);
    buffer_add_text(out, lines.count ? "  message: |\n" : "");
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(out, "    %s\n", lines.items[i]);
    buffer_add_text(out, "  ...\n");
}

static void add(struct buffer *out, const struct tally *tally, const struct tally_case *item)
{
    AUTO_ARENA struct arena arena = {0};
    bool red = tally_is_red(item), ok = !red && item->status != TALLY_OPEN;
    const char *remark = wording_remark(&arena, item);
    buffer_printf(out, "%s %zu - ", ok ? "ok" : "not ok", tally->cases.count);
    /* A bare "#" would start a directive, and so excuse a failure. */
    inert_add_escaped(out, wording_title(&arena, item->record), "\\#", (const char *const[]){"\\\\", "\\#"});
    if (item->status == TALLY_SKIPPED)
        buffer_printf(out, " # SKIP %s", remark);
    else if (!ok && !red)
        buffer_printf(out, " # TODO %s", wording_cause(&arena, item));
    buffer_add_text(out, "\n");
    if (!ok)
        add_diagnostics(out, &arena, item);
    else if (item->status == TALLY_PASSED && *remark)
        buffer_printf(out, "# note: %s\n", remark);
}

static void end(struct buffer *out, const struct tally *tally)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list openings = wording_openings(&arena, tally);
    for (size_t i = 0; i < openings.count; i++)
        buffer_printf(out, "# opening: %s\n", openings.items[i]);
    json_t *regression;
    size_t index;
    json_array_foreach (tally->regressions, index, regression)
        buffer_printf(out, "# %s\n", wording_regression(&arena, regression));
    buffer_printf(out, "# %s\n", wording_counts(&arena, tally));
    /* A harness takes an empty or skipped run for a pass. */
    const char *shortfall = tally_shortfall(tally);
    if (shortfall)
        buffer_printf(out, "Bail out! not a pass: %s\n", shortfall);
}

const struct form form_tap = {start, add, end};
