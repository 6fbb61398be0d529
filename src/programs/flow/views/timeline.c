/* A run as a timeline of entries. */
#include "programs/flow/views/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "programs/flow/model/content.h"
#include "programs/flow/views/format.h"
#include "programs/flow/views/summary.h"

enum {
    CONVERSATIONS = 8 /* that can be interleaved and still be recognized */
};

/* A model step's prompt and reply, which the next prompt probably starts with. */
struct conversation {
    uint64_t step;
    const char *settings;
    struct text_blocks blocks;
};

struct timeline_builder {
    struct arena *arena;
    const struct ledger_run *run;
    struct timeline timeline;
    size_t *entry_of; /* by step, from 1: the index of its latest entry */
    size_t barrier;   /* the entries before it were closed by a start, a stop or a decision */
    struct run_clock clock;
    struct conversation recent[CONVERSATIONS];
    size_t prompts;
};

enum tone timeline_state_tone(const char *state)
{
    if (strcmp(state, "succeeded") == 0)
        return TONE_GOOD;
    return summary_is_open(state) ? TONE_WAITING : TONE_BAD;
}

static struct timeline_entry *add_entry(struct timeline_builder *builder, const json_t *record,
                                        const char *type, const char *title)
{
    LIST_ADD(builder->arena, &builder->timeline,
             (struct timeline_entry){.step = member_count(record, "step"),
                                     .type = type,
                                     .title = title,
                                     .outcome = "",
                                     .time_ms = member_count(record, "time_ms"),
                                     .from_ms = builder->clock.active_ms,
                                     .to_ms = builder->clock.active_ms});
    return &builder->timeline.items[builder->timeline.count - 1];
}

static struct timeline_entry *add_step_entry(struct timeline_builder *builder, const json_t *record,
                                             const json_t *request)
{
    builder->entry_of[member_count(record, "step")] = builder->timeline.count;
    struct timeline_entry *entry =
        add_entry(builder, record, member_text(request, "type"), blocks_title(builder->arena, request));
    entry->outcome = blocks_outcome(&entry->tone, builder->arena, request, NULL);
    entry->continues = record != request;
    return entry;
}

static size_t count_repeated(struct text_blocks earlier, struct text_blocks now)
{
    size_t same = 0;
    while (same < earlier.count && same < now.count && blocks_equal(&earlier.items[same], &now.items[same]))
        same++;
    return same;
}

/* Replaces the messages that a recent step has shown by their count, and drops unchanged settings. */
static void shorten_prompt(struct timeline_builder *builder, struct timeline_entry *entry)
{
    struct arena *arena = builder->arena;
    struct conversation now = {entry->step, "", {0}}, source = now;
    size_t known = 0;
    for (size_t i = 0; i < entry->request.count; i++) {
        if (i == 0 && entry->request.items[i].style == STYLE_DETAIL)
            now.settings = entry->request.items[i].text;
        else
            LIST_ADD(arena, &now.blocks, entry->request.items[i]);
    }
    for (size_t i = 0; i < CONVERSATIONS; i++) {
        size_t same = count_repeated(builder->recent[i].blocks, now.blocks);
        if (same > known) {
            known = same;
            source = builder->recent[i];
        }
    }
    builder->recent[builder->prompts++ % CONVERSATIONS] = now;
    entry->request = (struct text_blocks){0};
    if (strcmp(now.settings, source.settings) != 0)
        blocks_add(&entry->request, arena, STYLE_DETAIL, "settings", *now.settings ? now.settings : "(none)");
    if (known)
        blocks_add(&entry->request, arena, STYLE_NOTE, "",
                   arena_printf(arena, "%s as in step %" PRIu64,
                                format_count(arena, known, "earlier message"), source.step));
    for (size_t i = known; i < now.blocks.count; i++)
        LIST_ADD(arena, &entry->request, now.blocks.items[i]);
}

/* Most calls name only the run's own workdir, which the summary shows. */
static void drop_usual_settings(struct timeline_builder *builder, struct text_blocks *request)
{
    struct text_block usual = {
        STYLE_DETAIL, "settings",
        arena_printf(builder->arena, "workdir: %s\n", member_text(builder->run->first, "workdir"))};
    struct text_blocks all = *request;
    request->count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (!blocks_equal(&all.items[i], &usual))
            request->items[request->count++] = all.items[i];
}

static void add_request(struct timeline_builder *builder, const json_t *record)
{
    struct timeline_entry *entry = add_step_entry(builder, record, record);
    entry->child = ledger_step_child(&builder->run->steps.items[entry->step - 1], builder->arena);
    blocks_of_request(&entry->request, builder->arena, record);
    if (strcmp(entry->type, "model") == 0)
        shorten_prompt(builder, entry);
    else
        drop_usual_settings(builder, &entry->request);
}

/* The entry that a wait or a reply goes into. */
static struct timeline_entry *open_entry(struct timeline_builder *builder, const json_t *record,
                                         const json_t *request)
{
    size_t index = builder->entry_of[member_count(record, "step")];
    struct timeline_entry *entry = index >= builder->barrier ? &builder->timeline.items[index]
                                                             : add_step_entry(builder, record, request);
    entry->to_ms = builder->clock.active_ms;
    return entry;
}

static void add_reply_facts(struct arena *arena, struct timeline_entry *entry, const json_t *reply)
{
    const json_t *tokens = json_object_get(reply, "tokens"), *result = json_object_get(reply, "result");
    if (member_is_true(reply, "replaced"))
        LIST_ADD(arena, &entry->facts, "replaced by the fork");
    else if (member_is_true(reply, "copied"))
        LIST_ADD(arena, &entry->facts, "copied by the fork");
    else if (!entry->continues)
        LIST_ADD(arena, &entry->facts, format_duration(arena, entry->to_ms - entry->from_ms));
    if (tokens)
        LIST_ADD(arena, &entry->facts,
                 arena_printf(arena, "%s%" PRIu64 " in, %" PRIu64 " out",
                              member_is_true(json_object_get(result, "usage"), "estimated") ? "about " : "",
                              member_count(tokens, "input"), member_count(tokens, "output")));
    if (*member_text(result, "policy"))
        LIST_ADD(arena, &entry->facts, arena_printf(arena, "policy %s", member_text(result, "policy")));
}

static void add_reply(struct timeline_builder *builder, const json_t *record, const json_t *request)
{
    struct timeline_entry *entry = open_entry(builder, record, request);
    entry->outcome = blocks_outcome(&entry->tone, builder->arena, request, record);
    blocks_of_reply(&entry->reply, builder->arena, request, record);
    add_reply_facts(builder->arena, entry, record);
    for (struct conversation *recent = builder->recent; recent < builder->recent + CONVERSATIONS; recent++)
        for (size_t i = 0; recent->step == entry->step && i < entry->reply.count; i++)
            LIST_ADD(builder->arena, &recent->blocks, entry->reply.items[i]);
}

static void add_wait(struct timeline_builder *builder, const json_t *record, const json_t *request)
{
    struct arena *arena = builder->arena;
    struct timeline_entry *entry = open_entry(builder, record, request);
    entry->outcome = arena_printf(arena, "waits: %s", member_text(record, "reason"));
    if (member_count(record, "due_ms"))
        LIST_ADD(arena, &entry->facts,
                 arena_printf(arena, "until %s", format_time(arena, member_count(record, "due_ms"))));
    else if (!member_is(record, "reason", "ask"))
        blocks_of_wait(&entry->reply, arena, record);
}

static void add_decision(struct timeline_builder *builder, const json_t *record)
{
    struct arena *arena = builder->arena;
    bool allow = member_is_true(record, "allow");
    struct timeline_entry *entry =
        add_entry(builder, record, "decision", arena_printf(arena, "by %s", member_text(record, "by")));
    entry->continues = true;
    entry->outcome = allow ? "approved" : "rejected";
    entry->tone = allow ? TONE_GOOD : TONE_BAD;
    LIST_ADD(arena, &entry->facts, arena_printf(arena, "uid %" PRIu64, member_count(record, "uid")));
    blocks_add(&entry->reply, arena, STYLE_PROSE, "why",
               model_value_text(arena, json_object_get(record, "why")));
    blocks_add(&entry->reply, arena, STYLE_PROSE, "answer",
               model_value_text(arena, json_object_get(record, "answer")));
    builder->barrier = builder->timeline.count;
}

static void add_start(struct timeline_builder *builder, const json_t *record, bool was_running)
{
    const char *title = builder->barrier ? "resumed" : "started";
    struct timeline_entry *entry =
        add_entry(builder, record, "run", was_running ? "resumed after a crash" : title);
    const char *name;
    json_t *budget;
    json_object_foreach (json_object_get(record, "budgets"), name, budget)
        LIST_ADD(builder->arena, &entry->facts,
                 arena_printf(builder->arena, "budget of %lld %s", json_integer_value(budget), name));
    builder->barrier = builder->timeline.count;
}

static void add_stop(struct timeline_builder *builder, const json_t *record)
{
    struct timeline_entry *entry = add_entry(builder, record, "run", "stopped");
    entry->outcome = member_text(record, "state");
    entry->tone = timeline_state_tone(entry->outcome);
    LIST_ADD(builder->arena, &entry->facts,
             arena_printf(builder->arena, "exit %" PRIu64, member_count(record, "exit_status")));
    blocks_add(&entry->reply, builder->arena, STYLE_CODE, "reason", member_text(record, "message"));
    builder->barrier = builder->timeline.count;
}

static void add_record(struct timeline_builder *builder, const json_t *record, bool was_running)
{
    uint64_t step = member_count(record, "step");
    const json_t *request = step ? builder->run->steps.items[step - 1].request : NULL;
    if (member_is(record, "kind", "request"))
        add_request(builder, record);
    else if (request && member_is(record, "kind", "reply"))
        add_reply(builder, record, request);
    else if (request && member_is(record, "kind", "wait"))
        add_wait(builder, record, request);
    else if (member_is(record, "kind", "decision"))
        add_decision(builder, record);
    else if (member_is(record, "kind", "start"))
        add_start(builder, record, was_running);
    else if (member_is(record, "kind", "stop"))
        add_stop(builder, record);
}

struct timeline timeline_build(struct arena *arena, const struct ledger_run *run, uint64_t only)
{
    struct timeline_builder builder = {
        .arena = arena, .run = run, .entry_of = arena_alloc(arena, (run->steps.count + 1) * sizeof(size_t))};
    size_t i;
    json_t *record;
    json_array_foreach (run->records, i, record) {
        bool was_running = builder.clock.running;
        run_clock_advance(&builder.clock, record);
        if (!only || member_count(record, "step") == only)
            add_record(&builder, record, was_running);
    }
    return builder.timeline;
}
