/* A run's summary. */
#include "programs/flow/views/summary.h"

#include <inttypes.h>
#include <string.h>

#include "programs/flow/views/format.h"

void run_clock_advance(struct run_clock *clock, const json_t *record)
{
    uint64_t now = member_count(record, "time_ms");
    bool starts = member_is(record, "kind", "start");
    /* A decision may be recorded long after a crash, and that time is not running time. */
    if (member_is(record, "kind", "decision"))
        return;
    if (clock->running && !starts && now > clock->last_ms)
        clock->active_ms += now - clock->last_ms;
    clock->last_ms = now;
    clock->running = starts || (clock->running && !member_is(record, "kind", "stop"));
}

bool summary_is_open(const char *state)
{
    return strcmp(state, "suspended") == 0 || strcmp(state, "unfinished") == 0;
}

static json_t *list_waits(const struct ledger_run *run)
{
    json_t *waits = json_array();
    for (size_t i = 0; i < run->steps.count; i++) {
        const json_t *wait = run->steps.items[i].wait;
        if (ledger_step_is_waiting(&run->steps.items[i]))
            json_array_append_new(waits, json_pack("{sI sO? sO? sO*}", "step", (json_int_t)i + 1, "reason",
                                                   json_object_get(wait, "reason"), "question",
                                                   json_object_get(wait, "question"), "due_ms",
                                                   json_object_get(wait, "due_ms")));
    }
    return waits;
}

json_t *summary_make(const struct ledger_run *run, struct ledger *ledger, struct error *err)
{
    static const char *const from_first[] = {"argv", "workdir", "labels", "parent", "fork"};
    struct ledger_usage usage = {0};
    struct run_clock clock = {0};
    size_t count = json_array_size(run->records);
    if (ledger_run_add_usage(&usage, run, ledger, err) < 0)
        return NULL;
    for (size_t i = 0; i < count; i++)
        run_clock_advance(&clock, json_array_get(run->records, i));
    json_t *summary = json_pack(
        "{so ss sO? sI sI sI sI sI sI so ss}", "id", text_json(run->id), "state", ledger_run_state(run),
        "exit_status", json_object_get(run->stop, "exit_status"), "started_ms",
        (json_int_t)member_count(run->first, "time_ms"), "active_ms", (json_int_t)clock.active_ms, "steps",
        (json_int_t)usage.steps, "input_tokens", (json_int_t)usage.input_tokens, "output_tokens",
        (json_int_t)usage.output_tokens, "violations", (json_int_t)usage.violations, "waiting",
        list_waits(run), "head", member_text(json_array_get(run->records, count - 1), "hash"));
    for (size_t i = 0; i < COUNT(from_first); i++) {
        json_t *value = json_object_get(run->first, from_first[i]);
        json_object_set(summary, from_first[i], value ? value : json_null());
    }
    return summary;
}

json_t *summary_list(struct ledger *ledger, struct error *err)
{
    AUTO_JSON json_t *firsts = ledger_runs(ledger, err);
    AUTO_JSON json_t *summaries = json_array();
    for (size_t i = 0; i < json_array_size(firsts); i++) {
        AUTO_LEDGER_RUN struct ledger_run run = {0};
        if (ledger_run_load(&run, ledger, member_text(json_array_get(firsts, i), "run"), err) < 0 ||
            json_array_append_new(summaries, summary_make(&run, ledger, err)) < 0)
            return NULL;
    }
    return firsts ? json_incref(summaries) : NULL;
}

static void add_origin(struct text_blocks *out, struct arena *arena, const char *label, const json_t *origin)
{
    if (json_is_object(origin))
        blocks_add(out, arena, STYLE_CODE, label,
                   arena_printf(arena, "%s, at step %" PRIu64, member_text(origin, "run"),
                                member_count(origin, "step")));
}

struct text_blocks summary_blocks(struct arena *arena, const json_t *summary)
{
    struct text_blocks out = {0};
    const char *name;
    size_t i;
    json_t *value;
    blocks_add(&out, arena, STYLE_CODE, "program", format_command(arena, json_object_get(summary, "argv")));
    blocks_add(&out, arena, STYLE_CODE, "workdir", member_text(summary, "workdir"));
    json_object_foreach (json_object_get(summary, "labels"), name, value)
        blocks_add(&out, arena, STYLE_CODE, "label",
                   arena_printf(arena, "%s=%s", name, member_text(json_object_get(summary, "labels"), name)));
    add_origin(&out, arena, "child of", json_object_get(summary, "parent"));
    add_origin(&out, arena, "fork of", json_object_get(summary, "fork"));
    blocks_add(&out, arena, STYLE_CODE, "started", format_time(arena, member_count(summary, "started_ms")));
    blocks_add(&out, arena, STYLE_CODE, "last hash", member_text(summary, "head"));
    json_array_foreach (json_object_get(summary, "waiting"), i, value)
        blocks_add(&out, arena, STYLE_PROSE, "waiting",
                   arena_printf(arena, "step %" PRIu64 ": %s", member_count(value, "step"),
                                member_text(value, "question")));
    return out;
}
