/* The report as one JSON document, which is also the next run's baseline. */
#include "programs/test/report/forms.h"
#include "programs/test/report/inert.h"

static void end(struct buffer *out, const struct tally *tally)
{
    json_t *summary = json_pack("{s:I}", "cases", (json_int_t)tally->cases.count), *cases = json_array();
    for (enum tally_status status = 0; status < TALLY_STATUSES; status++)
        json_object_set_new(summary, tally_status_name(status),
                            json_integer((json_int_t)tally->counts[status]));
    for (size_t i = 0; i < tally->cases.count; i++)
        json_array_append(cases, tally->cases.items[i].record);
    AUTO_JSON json_t *document = json_pack(
        "{s:i, s:o, s:b, s:s?, s:o, s:o, s:O, s:O}", "version", 1, "policy", text_json(tally->options.policy),
        "green", tally_is_green(tally), "shortfall", tally_shortfall(tally), "summary", summary, "cases",
        cases, "openings", tally->options.openings, "regressions", tally->regressions);

    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, document);
    /* A "#" can only stand inside a string, where the escape means the same. */
    inert_add_defused(out, line.data, "\\u005B");
}

const struct form form_json = {.end = end};
