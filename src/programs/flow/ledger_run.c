/* One run's records, indexed by step, and their totals over its descendants. */
#include "programs/flow/ledger_run.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"

void ledger_usage_add(struct ledger_usage *total, const json_t *record)
{
    total->steps += member_is(record, "kind", "request");
    total->input_tokens += member_count(json_object_get(record, "tokens"), "input");
    total->output_tokens += member_count(json_object_get(record, "tokens"), "output");
    total->violations += member_count(record, "violations");
}

static void index_step_record(struct ledger_step *step, json_t *record)
{
    if (member_is(record, "kind", "reply")) {
        step->reply = record;
    } else if (member_is(record, "kind", "decision")) {
        step->decision = record;
    } else if (member_is(record, "kind", "wait")) {
        step->wait = record;
        step->decision = NULL;
    }
}

static int index_record(struct ledger_run *run, json_t *record, struct error *err)
{
    uint64_t number = member_count(record, "step");
    bool is_request = member_is(record, "kind", "request");
    if (is_request ? number != run->steps.count + 1 : number > run->steps.count)
        return error_set(err, 0, "the run '%s' has step %" PRIu64 " out of order", run->id, number);
    if (is_request) {
        LIST_ADD(&run->arena, &run->steps, (struct ledger_step){.request = record});
    } else if (number) {
        index_step_record(&run->steps.items[number - 1], record);
    } else if (member_is(record, "kind", "run")) {
        run->first = record;
    } else if (member_is(record, "kind", "start")) {
        run->start = record;
        run->stop = NULL;
    } else if (member_is(record, "kind", "stop")) {
        run->stop = record;
    }
    return 0;
}

static int index_records(struct ledger_run *run, json_t *records, struct error *err)
{
    json_array_extend(run->records, records);
    for (size_t i = 0; i < json_array_size(records); i++)
        if (index_record(run, json_array_get(records, i), err) < 0)
            return -1;
    return 0;
}

int ledger_run_find(struct ledger_run *out, struct ledger *ledger, const char *id, struct error *err)
{
    *out = (struct ledger_run){.records = json_array()};
    out->id = arena_copy(&out->arena, id);
    AUTO_JSON json_t *records = ledger_records(ledger, id, err);
    if (!records)
        return -1;
    return index_records(out, records, err);
}

int ledger_run_load(struct ledger_run *out, struct ledger *ledger, const char *id, struct error *err)
{
    if (ledger_run_find(out, ledger, id, err) < 0)
        return -1;
    if (!out->first)
        return error_set(err, 0, "%s has no run '%s'; see tooljail-flow list", ledger->path, id);
    return 0;
}

void ledger_run_free(struct ledger_run *run)
{
    json_decref(run->records);
    arena_free(&run->arena);
    *run = (struct ledger_run){0};
}

int ledger_run_append(struct ledger_run *run, struct ledger *ledger, json_t *records, struct error *err)
{
    AUTO_JSON json_t *owned = records;
    if (!owned)
        return error_set(err, 0, "a record of the run '%s' has text that is not UTF-8", run->id);
    if (ledger_append(ledger, run->id, owned, err) < 0)
        return -1;
    return index_records(run, owned, err);
}

const char *ledger_run_state(const struct ledger_run *run)
{
    return run->stop ? member_text(run->stop, "state") : "unfinished";
}

bool ledger_step_is_waiting(const struct ledger_step *step)
{
    return step->wait && !step->decision && !step->reply;
}

/* A fork's copy of a finished child step still names the original's child. */
const char *ledger_step_child(const struct ledger_step *step, struct arena *arena)
{
    const char *named = member_text(json_object_get(step->reply, "result"), "run");
    if (!member_is(step->request, "type", "child"))
        return NULL;
    if (*named)
        return named;
    return arena_printf(arena, "%s.%" PRIu64, member_text(step->request, "run"),
                        member_count(step->request, "step"));
}

int ledger_run_add_usage(struct ledger_usage *total, const struct ledger_run *run, struct ledger *ledger,
                         struct error *err)
{
    for (size_t i = 0; i < json_array_size(run->records); i++)
        ledger_usage_add(total, json_array_get(run->records, i));
    for (size_t i = 0; i < run->steps.count; i++) {
        AUTO_ARENA struct arena arena = {0};
        AUTO_LEDGER_RUN struct ledger_run child = {0};
        const char *id = ledger_step_child(&run->steps.items[i], &arena);
        if (id && (ledger_run_find(&child, ledger, id, err) < 0 ||
                   ledger_run_add_usage(total, &child, ledger, err) < 0))
            return -1;
    }
    return 0;
}

int waits_find(struct waits *out, struct ledger *ledger, const char *id, struct error *err)
{
    AUTO_LEDGER_RUN struct ledger_run run = {0};
    out->open = out->open ? out->open : json_array();
    if (ledger_run_find(&run, ledger, id, err) < 0)
        return -1;
    for (size_t i = 0; i < run.steps.count; i++) {
        const struct ledger_step *step = &run.steps.items[i];
        const char *child = step->reply ? NULL : ledger_step_child(step, &run.arena);
        if (child && waits_find(out, ledger, child, err) < 0)
            return -1;
        if (child || step->reply || !step->wait)
            continue;
        uint64_t due_ms = member_count(step->wait, "due_ms");
        out->can_resume |= step->decision || (due_ms && due_ms <= clock_unix_ms());
        if (!step->decision)
            json_array_append(out->open, step->wait);
    }
    return 0;
}

void waits_free(struct waits *waits)
{
    json_decref(waits->open);
}

const char *ledger_run_root(struct arena *arena, const char *id)
{
    return arena_copy_n(arena, id, strcspn(id, "."));
}
