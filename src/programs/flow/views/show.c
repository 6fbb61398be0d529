/* tooljail-flow show: prints a run on a terminal. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "lib/policy/quantity.h"
#include "programs/flow/run_dir.h"
#include "programs/flow/views/format.h"
#include "programs/flow/views/summary.h"
#include "programs/flow/views/terminal.h"
#include "programs/flow/views/timeline.h"
#include "programs/flow/views/views.h"

static void add_heading(struct buffer *out, const char *heading)
{
    text_add_printable(out, heading);
    buffer_add_text(out, "\n");
}

static void add_blocks(struct buffer *out, struct text_blocks blocks, bool whole)
{
    for (size_t i = 0; i < blocks.count; i++)
        if (whole || blocks.items[i].style != STYLE_DETAIL)
            terminal_add_block(out, &blocks.items[i], whole);
}

static void add_summary(struct view *view, const json_t *summary)
{
    struct arena *arena = &view->arena;
    const char *heading =
        arena_printf(arena, "run %s: %s; %s, %" PRIu64 " tokens in and %" PRIu64 " out, %s, %s",
                     member_text(summary, "id"), member_text(summary, "state"),
                     format_count(arena, member_count(summary, "steps"), "step"),
                     member_count(summary, "input_tokens"), member_count(summary, "output_tokens"),
                     format_count(arena, member_count(summary, "violations"), "violation"),
                     format_duration(arena, member_count(summary, "active_ms")));
    add_heading(&view->out, heading);
    add_blocks(&view->out, summary_blocks(arena, summary), view->settings.full);
}

static void add_entry(struct view *view, const struct timeline_entry *entry, bool whole)
{
    AUTO_BUFFER struct buffer heading = {0};
    if (entry->step)
        buffer_printf(&heading, "step %" PRIu64 ", %s: %s", entry->step, entry->type, entry->title);
    else
        buffer_printf(&heading, "%s at %s", entry->title, format_time(&view->arena, entry->time_ms));
    if (*entry->outcome)
        buffer_printf(&heading, " -> %s", entry->outcome);
    for (size_t i = 0; i < entry->facts.count; i++)
        buffer_printf(&heading, "%s%s%s", i ? "; " : " (", entry->facts.items[i],
                      i + 1 == entry->facts.count ? ")" : "");
    buffer_add_text(&view->out, view->out.length ? "\n" : "");
    add_heading(&view->out, heading.data);
    if (entry->child)
        terminal_add_block(&view->out, &(struct text_block){STYLE_CODE, "run", entry->child}, true);
    add_blocks(&view->out, entry->request, whole);
    add_blocks(&view->out, entry->reply, whole);
}

static json_t *select_records(const struct ledger_run *run, uint64_t only)
{
    json_t *records = json_array(), *record;
    size_t i;
    json_array_foreach (run->records, i, record)
        if (!only || member_count(record, "step") == only)
            json_array_append(records, record);
    return records;
}

/* Whoever approves a request must see all of it, with what the ledger withholds. */
static void reveal_waiting_requests(const struct ledger_run *run, const struct ledger *ledger)
{
    char real[PATH_MAX];
    if (!realpath(ledger->path, real))
        return;
    for (const struct ledger_step *step = run->steps.items; step < run->steps.items + run->steps.count;
         step++)
        if (ledger_step_is_waiting(step))
            json_object_set_new(step->request, "request", pending_request_load(real, step->request));
}

static int show(struct view *view, struct error *err)
{
    const struct ledger_run *run = &view->runs[0];
    uint64_t only = 0;
    if (view->settings.step &&
        (quantity_parse_count(&only, view->settings.step, err) < 0 || !only || only > run->steps.count))
        return error_set(err, 0, "--step: the run '%s' has no step '%s'; it has %s", run->id,
                         view->settings.step, format_count(&view->arena, run->steps.count, "step"));
    if (only || view->settings.full)
        reveal_waiting_requests(run, &view->ledger);
    AUTO_JSON json_t *summary = summary_make(run, &view->ledger, err);
    if (!summary)
        return -1;
    if (view->settings.json) {
        json_object_set_new(summary, "records", select_records(run, only));
        text_add_json_line(&view->out, summary);
        return 0;
    }
    if (!only)
        add_summary(view, summary);
    struct timeline timeline = timeline_build(&view->arena, run, only);
    for (size_t i = 0; i < timeline.count; i++)
        add_entry(view, &timeline.items[i], only || view->settings.full);
    return 0;
}

static const struct option_row rows[] = {
    {"--step", 0, "N", FIELD(OPTION_TEXT, step), "only that step, in full"},
    {"--full", 0, NULL, FIELD(OPTION_SWITCH, full), "cut no text short, and add settings and thinking"},
    JSON_ROW,
    LAST_ROWS,
};

const struct view_command view_show = {"show [OPTIONS] ID", "Prints a run, step by step.", rows, 1, show};
