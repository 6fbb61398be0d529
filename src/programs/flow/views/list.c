/* tooljail-flow list: a row for each run. */
#include <inttypes.h>

#include "programs/flow/views/format.h"
#include "programs/flow/views/summary.h"
#include "programs/flow/views/terminal.h"
#include "programs/flow/views/views.h"

enum {
    PROGRAM_SHOWN = 48
};

static void add_row(struct string_list *cells, struct arena *arena, const json_t *run)
{
    const json_t *wait = json_array_get(json_object_get(run, "waiting"), 0);
    const char *row[] = {
        member_text(run, "id"),
        wait ? arena_printf(arena, "%s (%s)", member_text(run, "state"), member_text(wait, "reason"))
             : member_text(run, "state"),
        format_time(arena, member_count(run, "started_ms")),
        arena_printf(arena, "%" PRIu64, member_count(run, "steps")),
        arena_printf(arena, "%" PRIu64,
                     member_count(run, "input_tokens") + member_count(run, "output_tokens")),
        arena_printf(arena, "%" PRIu64, member_count(run, "violations")),
        format_clip(arena, format_command(arena, json_object_get(run, "argv")), PROGRAM_SHOWN),
    };
    for (size_t i = 0; i < COUNT(row); i++)
        LIST_ADD(arena, cells, row[i]);
}

static int list(struct view *view, struct error *err)
{
    static const char *const heads[] = {"ID", "STATE", "STARTED", "STEPS", "TOKENS", "VIOLATIONS", "PROGRAM"};
    AUTO_JSON json_t *runs = summary_list(&view->ledger, err);
    if (!runs)
        return -1;
    if (view->settings.json) {
        text_add_json_line(&view->out, runs);
        return 0;
    }
    struct string_list cells = {0};
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_row(&cells, &view->arena, json_array_get(runs, i));
    terminal_add_table(&view->out, "lllrrrl", heads, cells);
    return 0;
}

static const struct option_row rows[] = {JSON_ROW, LAST_ROWS};

const struct view_command view_list = {"list [OPTIONS]", "Lists the ledger's runs, oldest first.", rows, 0,
                                       list};
