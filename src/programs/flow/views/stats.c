/* tooljail-flow stats: success rates and means, by label. */
#include <inttypes.h>

#include "programs/flow/views/format.h"
#include "programs/flow/views/summary.h"
#include "programs/flow/views/terminal.h"
#include "programs/flow/views/views.h"

static const char *const measures[] = {"steps", "input_tokens", "output_tokens", "violations", "active_ms"};

static void increase(json_t *object, const char *key, uint64_t amount)
{
    uint64_t sum = member_count(object, key) + amount;
    json_object_set_new(object, key, json_integer((json_int_t)sum));
}

static void count_run(json_t *group, const json_t *run)
{
    increase(group, "runs", 1);
    if (summary_is_open(member_text(run, "state")))
        return;
    increase(group, "ended", 1);
    increase(group, "succeeded", member_is(run, "state", "succeeded"));
    for (size_t i = 0; i < COUNT(measures); i++)
        increase(json_object_get(group, "mean"), measures[i], member_count(run, measures[i]));
}

static json_t *ratio(uint64_t sum, uint64_t count)
{
    return count ? json_real((double)sum / (double)count) : json_null();
}

/* count_run has left sums in "mean". */
static void compute_means(json_t *group)
{
    json_t *mean = json_object_get(group, "mean");
    uint64_t ended = member_count(group, "ended");
    json_object_set_new(group, "success_rate", ratio(member_count(group, "succeeded"), ended));
    for (size_t i = 0; i < COUNT(measures); i++)
        json_object_set_new(mean, measures[i], ratio(member_count(mean, measures[i]), ended));
}

/* A child counts within its parent. A fork has copied and replaced steps, so it does not count. */
static json_t *make_groups(const json_t *runs, const char *label)
{
    AUTO_JSON json_t *by_value = json_object();
    json_t *groups = json_array(), *run, *group;
    size_t i;
    json_array_foreach (runs, i, run) {
        if (json_is_object(json_object_get(run, "parent")) || json_is_object(json_object_get(run, "fork")))
            continue;
        json_t *value = json_object_get(json_object_get(run, "labels"), label);
        AUTO_FREE char *key = json_dumps(value ? value : json_null(), JSON_ENCODE_ANY);
        if (!json_object_get(by_value, key)) {
            group = json_pack("{sO? si si si sn s{}}", "value", value, "runs", 0, "ended", 0, "succeeded", 0,
                              "success_rate", "mean");
            json_object_set_new(by_value, key, group);
            json_array_append(groups, group);
        }
        count_run(json_object_get(by_value, key), run);
    }
    json_array_foreach (groups, i, group)
        compute_means(group);
    return groups;
}

static double mean_of(const json_t *group, const char *measure)
{
    return json_number_value(json_object_get(json_object_get(group, "mean"), measure));
}

static void add_row(struct string_list *cells, struct arena *arena, const json_t *group,
                    const char *unlabeled)
{
    const char *means[] = {
        arena_printf(arena, "%.0f%%", 100 * json_number_value(json_object_get(group, "success_rate"))),
        arena_printf(arena, "%.1f", mean_of(group, "steps")),
        arena_printf(arena, "%.0f", mean_of(group, "input_tokens") + mean_of(group, "output_tokens")),
        arena_printf(arena, "%.1f", mean_of(group, "violations")),
        format_duration(arena, (uint64_t)mean_of(group, "active_ms")),
    };
    LIST_ADD(arena, cells,
             json_is_string(json_object_get(group, "value")) ? member_text(group, "value") : unlabeled);
    LIST_ADD(arena, cells, arena_printf(arena, "%" PRIu64, member_count(group, "runs")));
    LIST_ADD(arena, cells, arena_printf(arena, "%" PRIu64, member_count(group, "ended")));
    for (size_t i = 0; i < COUNT(means); i++)
        LIST_ADD(arena, cells, member_count(group, "ended") ? means[i] : "-");
}

static int stats(struct view *view, struct error *err)
{
    const char *label = view->settings.by;
    const char *heads[] = {label ? label : "", "RUNS",       "ENDED",          "SUCCESS",
                           "STEPS/RUN",        "TOKENS/RUN", "VIOLATIONS/RUN", "TIME/RUN"};
    AUTO_JSON json_t *runs = summary_list(&view->ledger, err);
    if (!runs)
        return -1;
    AUTO_JSON json_t *groups = make_groups(runs, label);
    if (view->settings.json) {
        text_add_json_line(&view->out, groups);
        return 0;
    }
    struct string_list cells = {0};
    for (size_t i = 0; i < json_array_size(groups); i++)
        add_row(&cells, &view->arena, json_array_get(groups, i), label ? "(no such label)" : "all");
    terminal_add_table(&view->out, "lrrrrrrr", heads, cells);
    return 0;
}

static const struct option_row rows[] = {
    {"--by", 0, "LABEL", FIELD(OPTION_TEXT, by), "a row for each value of this label of `run --label`"},
    JSON_ROW,
    LAST_ROWS,
};

const struct view_command view_stats = {"stats [OPTIONS]",
                                        "Prints the success rate of the runs that have ended, and "
                                        "their mean steps, tokens,\nviolations and time.",
                                        rows, 0, stats};
