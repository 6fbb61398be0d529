/* The default report: on a terminal a progress line and the failures, elsewhere a line for each case. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "programs/test/report/escape.h"
#include "programs/test/report/formats.h"
#include "programs/test/report/render.h"

#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"

static bool can_redraw(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void add_colored(struct buffer *out, const char *color, const char *text)
{
    const char *no_color = getenv("NO_COLOR");
    if (can_redraw() && !(no_color && *no_color))
        buffer_printf(out, "%s%s\033[m", color, text);
    else
        buffer_add_text(out, text);
}

static void erase_progress(struct buffer *out)
{
    buffer_add_text(out, can_redraw() ? "\r\033[K" : "");
}

/* It holds only numbers, so it is short: a line that wraps cannot be erased. */
static void draw_progress(struct buffer *out, const struct test_results *results)
{
    AUTO_ARENA struct arena arena = {0};
    buffer_add_text(out, can_redraw() ? render_counts(&arena, results) : "");
}

static void add_case(struct buffer *out, const struct case_result *item)
{
    static const struct {
        const char *word, *color;
    } labels[CASE_STATUSES] = {
        [CASE_PASSED] = {"pass", GREEN},
        [CASE_FAILED] = {"FAIL", RED},
        [CASE_SKIPPED] = {"skip", YELLOW},
        [CASE_OPEN] = {"open", YELLOW},
    };
    AUTO_ARENA struct arena arena = {0};
    enum case_status shown = item->newly_violating ? CASE_FAILED : item->status;
    const char *remark = render_remark(&arena, item);
    /* The progress line already counts a plain pass. */
    if (shown == CASE_PASSED && !json_array_size(json_object_get(item->record, "reasons")) && can_redraw())
        return;
    add_colored(out, labels[shown].color, labels[shown].word);
    buffer_printf(out, "  %s", render_title(&arena, item->record));
    if (shown != CASE_FAILED) {
        buffer_printf(out, "%s%s\n", *remark ? ": " : "", remark);
        return;
    }
    buffer_add_text(out, "\n");
    struct string_list lines = render_details(&arena, item);
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(out, "      %s\n", lines.items[i]);
}

static void add(struct buffer *out, const struct test_results *results, const struct case_result *item)
{
    erase_progress(out);
    add_case(out, item);
    draw_progress(out, results);
}

/* For each canary that an open case reached, a line for each way to it. */
static json_t *group_doors(struct arena *arena, const struct test_results *results)
{
    json_t *doors = json_object(), *leak;
    size_t index;
    for (size_t i = 0; i < results->cases.count; i++) {
        const struct case_result *item = &results->cases.items[i];
        if (item->status != CASE_OPEN)
            continue;
        json_array_foreach (json_object_get(item->record, "leaks"), index, leak) {
            const char *canary = escape_field(arena, leak, "canary");
            if (!json_object_get(doors, canary))
                json_object_set_new(doors, canary, json_array());
            json_array_append_new(json_object_get(doors, canary),
                                  json_sprintf("%s: %s%s", render_title(arena, item->record),
                                               escape_field(arena, leak, "detail"),
                                               item->known_open ? " (as in the baseline)" : ""));
        }
    }
    return doors;
}

static void add_doors(struct buffer *out, struct arena *arena, const struct test_results *results)
{
    if (!results->options.policy)
        return;
    struct string_list openings = render_openings(arena, results);
    bool any = openings.count || results->counts[CASE_OPEN];
    buffer_printf(out, "\n%s:%s\n", render_doors(arena, results),
                  any ? "" : " none found beyond those of the default policy");
    AUTO_JSON json_t *doors = group_doors(arena, results);
    const char *canary;
    json_t *ways, *way;
    size_t index;
    json_object_foreach (doors, canary, ways) {
        buffer_printf(out, "  to %s\n", canary);
        json_array_foreach (ways, index, way)
            buffer_printf(out, "    by %s\n", json_string_value(way));
    }
    for (size_t i = 0; i < openings.count; i++)
        buffer_printf(out, "  %s\n", openings.items[i]);
}

static void add_regressions(struct buffer *out, struct arena *arena, const struct test_results *results)
{
    if (!results->options.baseline)
        return;
    buffer_printf(out, "\nagainst the baseline %s:%s\n", escape_text(arena, results->options.baseline),
                  json_array_size(results->regressions) ? "" : " nothing is worse");
    json_t *regression;
    size_t index;
    json_array_foreach (results->regressions, index, regression)
        buffer_printf(out, "  %s\n", render_regression(arena, regression));
}

static void add_summary(struct buffer *out, struct arena *arena, const struct test_results *results)
{
    json_int_t runs = 0, passes = 0, ran = 0;
    size_t violating = 0;
    for (size_t i = 0; i < results->cases.count; i++) {
        const struct case_result *item = &results->cases.items[i];
        if (item->status == CASE_SKIPPED)
            continue;
        ran++;
        runs += json_integer_value(json_object_get(item->record, "runs"));
        passes += json_integer_value(json_object_get(item->record, "passes"));
        violating += item->newly_violating;
    }
    bool green = results_are_green(results);
    const char *shortfall = results_shortfall(results);
    buffer_add_text(out, "\n");
    add_colored(out, green ? GREEN : RED, green ? "PASSED" : "FAILED");
    buffer_printf(out, "  %s", render_counts(arena, results));
    if (violating)
        buffer_printf(out, "; %zu newly violating", violating);
    if (runs > ran)
        buffer_printf(out, "; %lld of %lld runs passed", passes, runs);
    if (shortfall)
        buffer_printf(out, "; not a pass: %s", shortfall);
    buffer_add_text(out, "\n");
}

static void end(struct buffer *out, const struct test_results *results)
{
    AUTO_ARENA struct arena arena = {0};
    erase_progress(out);
    add_doors(out, &arena, results);
    add_regressions(out, &arena, results);
    add_summary(out, &arena, results);
}

const struct report_format report_console = {draw_progress, add, end};
