/* The report as annotations, in the workflow commands of GitHub Actions. */
#include "lib/base/member.h"
#include "programs/test/report/escape.h"
#include "programs/test/report/formats.h"
#include "programs/test/report/render.h"

/* The runner decodes these. Escaped text has no line break, but it could spell one as %0A. */
static const char *const escapes[] = {"%25", "%3A", "%2C"};

static void add_message(struct buffer *out, const char *text)
{
    escape_characters(out, text, "%", escapes);
}

static void add_property(struct buffer *out, const char *text)
{
    escape_characters(out, text, "%:,", escapes);
}

/* Ends an annotation with its message: HEADLINE, and then LINES. */
static void add_body(struct buffer *out, const char *headline, struct string_list lines)
{
    buffer_add_text(out, "::");
    add_message(out, headline);
    for (size_t i = 0; i < lines.count; i++) {
        buffer_add_text(out, "%0A");
        add_message(out, lines.items[i]);
    }
    buffer_add_text(out, "\n");
}

static void annotate(struct buffer *out, const char *level, const struct case_result *item,
                     const char *headline)
{
    AUTO_ARENA struct arena arena = {0};
    const char *file = escape_field(&arena, item->record, "file");
    buffer_printf(out, "::%s ", level);
    if (*file) {
        buffer_add_text(out, "file=");
        add_property(out, file);
        buffer_printf(out, ",line=%lld,", json_integer_value(json_object_get(item->record, "line")));
    }
    buffer_add_text(out, "title=");
    add_property(out, render_title(&arena, item->record));
    add_body(out, headline, render_details(&arena, item));
}

/* GitHub shows only a few annotations of each level, so these share one. */
static void annotate_gone(struct buffer *out, const struct test_results *results)
{
    size_t index, count = 0;
    json_t *regression;
    json_array_foreach (results->regressions, index, regression)
        count += member_is(regression, "kind", "gone");
    if (count)
        buffer_printf(out, "::warning title=tooljail test::this run lacks %zu of the baseline's cases\n",
                      count);
}

/* One annotation for all LINES, if there are any. */
static void annotate_list(struct buffer *out, const char *level, const char *headline,
                          struct string_list lines)
{
    if (!lines.count)
        return;
    buffer_printf(out, "::%s title=tooljail test", level);
    add_body(out, headline, lines);
}

static void annotate_openings(struct buffer *out, const struct test_results *results)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list added = {0};
    size_t index;
    json_t *regression;
    json_array_foreach (results->regressions, index, regression)
        if (member_is(regression, "kind", "new_opening"))
            LIST_ADD(&arena, &added, render_regression(&arena, regression));
    annotate_list(out, "notice", render_doors(&arena, results), render_openings(&arena, results));
    annotate_list(out, "warning", "the policy is wider than in the baseline", added);
}

void report_github(struct buffer *out, const struct test_results *results)
{
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < results->cases.count; i++) {
        const struct case_result *item = &results->cases.items[i];
        if (case_is_red(item))
            annotate(out, "error", item, item->status == CASE_FAILED ? "failed" : render_cause(&arena, item));
        else if (json_array_size(item->regressions))
            annotate(out, "warning", item, "it differs from the baseline");
    }
    annotate_gone(out, results);
    if (results->options.policy)
        annotate_openings(out, results);
    const char *shortfall = results_shortfall(results);
    if (shortfall)
        buffer_printf(out, "::error title=tooljail test::not a pass: %s\n", shortfall);
}
