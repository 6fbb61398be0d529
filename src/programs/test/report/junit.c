/* The report as JUnit XML. */
#include "programs/test/report/escape.h"
#include "programs/test/report/formats.h"
#include "programs/test/report/render.h"

/* TEXT is escaped, so it holds no character that XML 1.0 forbids. */
static void add_xml(struct buffer *out, const char *text)
{
    escape_characters(out, text, "&<>\"", (const char *const[]){"&amp;", "&lt;", "&gt;", "&quot;"});
}

static void add_attribute(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, " %s=\"", name);
    add_xml(out, value);
    buffer_add_text(out, "\"");
}

static void add_content(struct buffer *out, struct string_list lines, const char *element)
{
    buffer_add_text(out, ">");
    for (size_t i = 0; i < lines.count; i++) {
        add_xml(out, lines.items[i]);
        buffer_add_text(out, "\n");
    }
    buffer_printf(out, "</%s>\n", element);
}

static double seconds_of(const struct case_result *item)
{
    return json_number_value(json_object_get(item->record, "wall_ms")) / 1000;
}

/* JUnit has no status for an expected failure, such as a case that is open in the baseline too. */
static bool counts_as_skipped(const struct case_result *item)
{
    return !case_is_red(item) && item->status != CASE_PASSED;
}

static void add_case(struct buffer *out, const struct case_result *item)
{
    AUTO_ARENA struct arena arena = {0};
    const char *file = escape_field(&arena, item->record, "file"), *remark = render_remark(&arena, item);
    buffer_add_text(out, "    <testcase");
    add_attribute(out, "classname", escape_field(&arena, item->record, "suite"));
    add_attribute(out, "name", render_name(&arena, item->record));
    if (*file) {
        add_attribute(out, "file", file);
        buffer_printf(out, " line=\"%lld\"", json_integer_value(json_object_get(item->record, "line")));
    }
    buffer_printf(out, " time=\"%.3f\">\n", seconds_of(item));
    if (case_is_red(item)) {
        buffer_add_text(out, "      <failure");
        add_attribute(out, "message", render_cause(&arena, item));
        add_content(out, render_details(&arena, item), "failure");
    } else if (counts_as_skipped(item)) {
        buffer_add_text(out, "      <skipped");
        add_attribute(out, "message", item->status == CASE_OPEN ? render_cause(&arena, item) : remark);
        add_content(out, render_details(&arena, item), "skipped");
    } else if (*remark || json_array_size(item->regressions)) {
        buffer_add_text(out, "      <system-out");
        add_content(out, render_details(&arena, item), "system-out");
    }
    buffer_add_text(out, "    </testcase>\n");
}

static void add_suite(struct buffer *out, const struct case_result *items, size_t count)
{
    AUTO_ARENA struct arena arena = {0};
    size_t failures = 0, skipped = 0;
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        failures += case_is_red(&items[i]);
        skipped += counts_as_skipped(&items[i]);
        seconds += seconds_of(&items[i]);
    }
    buffer_add_text(out, "  <testsuite");
    add_attribute(out, "name", escape_field(&arena, items->record, "suite"));
    buffer_printf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\" time=\"%.3f\">\n", count,
                  failures, skipped, seconds);
    for (size_t i = 0; i < count; i++)
        add_case(out, &items[i]);
    buffer_add_text(out, "  </testsuite>\n");
}

/* A reader takes an empty or skipped run for a pass, so it gets an error to show. */
static void add_shortfall(struct buffer *out, const char *shortfall)
{
    buffer_printf(
        out,
        "  <testsuite name=\"tooljail test\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\">\n"
        "    <testcase classname=\"tooljail test\" name=\"the run\">\n"
        "      <error message=\"not a pass: %s\"/>\n"
        "    </testcase>\n"
        "  </testsuite>\n",
        shortfall);
}

/* Openings are not cases, so they are not counted. */
static void add_openings(struct buffer *out, const struct test_results *results)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list openings = render_openings(&arena, results);
    if (!openings.count)
        return;
    buffer_add_text(out, "  <testsuite");
    add_attribute(out, "name", render_doors(&arena, results));
    buffer_add_text(out, " tests=\"0\" failures=\"0\" errors=\"0\" skipped=\"0\">\n    <system-out");
    add_content(out, openings, "system-out");
    buffer_add_text(out, "  </testsuite>\n");
}

void report_junit(struct buffer *out, const struct test_results *results)
{
    const struct case_result *items = results->cases.items;
    const char *shortfall = results_shortfall(results);
    size_t count = results->cases.count, errors = shortfall != NULL;
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<testsuites name=\"tooljail test\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
                  count + errors, results->red_count, errors);
    for (size_t first = 0, next = 0; first < count; first = next) {
        const json_t *suite = json_object_get(items[first].record, "suite");
        do
            next++;
        while (next < count && json_equal(suite, json_object_get(items[next].record, "suite")));
        add_suite(out, &items[first], next - first);
    }
    add_openings(out, results);
    if (shortfall)
        add_shortfall(out, shortfall);
    buffer_add_text(out, "</testsuites>\n");
}
