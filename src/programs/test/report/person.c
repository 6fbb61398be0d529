/* The report for a person: on a terminal a progress line and what went wrong, elsewhere a line for each case.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "programs/test/report/forms.h"
#include "programs/test/report/inert.h"
#include "programs/test/report/wording.h"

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
static void draw_progress(struct buffer *out, const struct tally *tally)
{
    AUTO_ARENA struct arena arena = {0};
    buffer_add_text(out, can_redraw() ? wording_counts(&arena, tally) : "");
}

static void add_case(struct buffer *out, const struct tally_case *item)
{
    static const struct {
        const char *word, *color;
    } labels[TALLY_STATUSES] = {
        [TALLY_PASSED] = {"pass", GREEN},
        [TALLY_FAILED] = {"FAIL", RED},
        [TALLY_SKIPPED] = {"skip", YELLOW},
        [TALLY_OPEN] = {"open", YELLOW},
    };
    AUTO_ARENA struct arena arena = {0};
    enum tally_status shown = item->newly_violating ? TALLY_FAILED : item->status;
    const char *remark = wording_remark(&arena, item);
    /* The progress line speaks for a plain pass. */
    if (shown == TALLY_PASSED && !json_array_size(json_object_get(item->record, "reasons")) && can_redraw())
        return;
    add_colored(out, labels[shown].color, labels[shown].word);
    buffer_printf(out, "  %s", wording_title(&arena, item->record));
    if (shown != TALLY_FAILED) {
        buffer_printf(out, "%s%s\n", *remark ? ": " : "", remark);
        return;
    }
    buffer_add_text(out, "\n");
    struct string_list lines = wording_details(&arena, item);
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(out, "      %s\n", lines.items[i]);
}

static void add(struct buffer *out, const struct tally *tally, const struct tally_case *item)
{
    erase_progress(out);
    add_case(out, item);
    draw_progress(out, tally);
}

/* For each canary that an open case reached, a line for each way to it. */
static json_t *group_doors(struct arena *arena, const struct tally *tally)
{
    json_t *doors = json_object(), *leak;
    size_t index;
    for (size_t i = 0; i < tally->cases.count; i++) {
        const struct tally_case *item = &tally->cases.items[i];
        if (item->status != TALLY_OPEN)
            continue;
        json_array_foreach (json_object_get(item->record, "leaks"), index, leak) {
            const char *canary = inert_field(arena, leak, "canary");
            if (!json_object_get(doors, canary))
                json_object_set_new(doors, canary, json_array());
            json_array_append_new(json_object_get(doors, canary),
                                  json_sprintf("%s: %s%s", wording_title(arena, item->record),
                                               inert_field(arena, leak, "detail"),
                                               item->known_open ? " (as in the baseline)" : ""));
        }
    }
    return doors;
}

static void add_doors(struct buffer *out, struct arena *arena, const struct tally *tally)
{
    if (!tally->options.policy)
        return;
    struct string_list openings = wording_openings(arena, tally);
    bool any = openings.count || tally->counts[TALLY_OPEN];
    buffer_printf(out, "\n%s:%s\n", wording_doors(arena, tally),
                  any ? "" : " none found beyond those of the default policy");
    AUTO_JSON json_t *doors = group_doors(arena, tally);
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

static void add_regressions(struct buffer *out, struct arena *arena, const struct tally *tally)
{
    if (!tally->options.baseline)
        return;
    buffer_printf(out, "\nagainst the baseline %s:%s\n", inert_text(arena, tally->options.baseline),
                  json_array_size(tally->regressions) ? "" : " nothing is worse");
    json_t *regression;
    size_t index;
    json_array_foreach (tally->regressions, index, regression)
        buffer_printf(out, "  %s\n", wording_regression(arena, regression));
}

static void add_summary(struct buffer *out, struct arena *arena, const struct tally *tally)
{
    json_int_t runs = 0, passes = 0, ran = 0;
    size_t violating = 0;
    for (size_t i = 0; i < tally->cases.count; i++) {
        const struct tally_case *item = &tally->cases.items[i];
        if (item->status == TALLY_SKIPPED)
            continue;
        ran++;
        runs += json_integer_value(json_object_get(item->record, "runs"));
        passes += json_integer_value(json_object_get(item->record, "passes"));
        violating += item->newly_violating;
    }
    bool green = tally_is_green(tally);
    const char *shortfall = tally_shortfall(tally);
    buffer_add_text(out, "\n");
    add_colored(out, green ? GREEN : RED, green ? "PASSED" : "FAILED");
    buffer_printf(out, "  %s", wording_counts(arena, tally));
    if (violating)
        buffer_printf(out, "; %zu newly violating", violating);
    if (runs > ran)
        buffer_printf(out, "; %lld of %lld runs passed", passes, runs);
    if (shortfall)
        buffer_printf(out, "; not a pass: %s", shortfall);
    buffer_add_text(out, "\n");
}

static void end(struct buffer *out, const struct tally *tally)
{
    AUTO_ARENA struct arena arena = {0};
    erase_progress(out);
    add_doors(out, &arena, tally);
    add_regressions(out, &arena, tally);
    add_summary(out, &arena, tally);
}

const struct form form_person = {draw_progress, add, end};
