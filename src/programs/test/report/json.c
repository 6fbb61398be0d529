/* The report as one JSON document, which is also the next run's baseline. */
#include "programs/test/report/escape.h"
#include "programs/test/report/formats.h"

static void end(struct buffer *out, const struct test_results *results)
{
    json_t *summary = json_pack("{s:I}", "cases", (json_int_t)results->cases.count), *cases = json_array();
    for (enum case_status status = 0; status < CASE_STATUSES; status++)
        json_object_set_new(summary, case_status_names[status],
                            json_integer((json_int_t)results->counts[status]));
    for (size_t i = 0; i < results->cases.count; i++)
        json_array_append(cases, results->cases.items[i].record);
    AUTO_JSON json_t *document =
        json_pack("{s:i, s:o, s:b, s:s?, s:o, s:o, s:O, s:O}", "version", 1, "policy",
                  text_json(results->options.policy), "green", results_are_green(results), "shortfall",
                  results_shortfall(results), "summary", summary, "cases", cases, "openings",
                  results->options.openings, "regressions", results->regressions);

    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, document);
    /* A "#" can only stand inside a string, where \u005B means the same as "[". */
    escape_ci_commands(out, line.data, "\\u005B");
}

const struct report_format report_json = {.end = end};
