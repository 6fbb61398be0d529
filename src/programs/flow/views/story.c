/* A run as a timeline of entries. */
#include "programs/flow/views/story.h"

#include <inttypes.h>
#include <string.h>

#include "programs/flow/model/content.h"
#include "programs/flow/views/phrase.h"
#include "programs/flow/views/summary.h"

enum {
    CONVERSATIONS = 8 /* that can take turns and still be told apart */
};

/* A model step's prompt and reply, which the next prompt probably starts with. */
struct conversation {
    uint64_t step;
    const char *settings;
    struct passages said;
};

struct teller {
    struct arena *arena;
    const struct ledger_run *run;
    struct story story;
    size_t *entry_of; /* by step, from 1: the index of its latest entry */
    size_t barrier;   /* entries before this one are closed, by a start, a stop or a decision */
    struct run_clock clock;
    struct conversation recent[CONVERSATIONS];
    size_t prompts;
};

enum tone story_state_tone(const char *state)
{
    if (strcmp(state, "succeeded") == 0)
        return TONE_GOOD;
    return summary_is_open(state) ? TONE_WAITING : TONE_BAD;
}

static struct story_entry *add_entry(struct teller *teller, const json_t *record, const char *type,
                                     const char *title)
{
    LIST_ADD(teller->arena, &teller->story,
             (struct story_entry){.step = wire_count(record, "step"),
                                  .type = type,
                                  .title = title,
                                  .outcome = "",
                                  .time_ms = wire_count(record, "time_ms"),
                                  .from_ms = teller->clock.active_ms,
                                  .to_ms = teller->clock.active_ms});
    return &teller->story.items[teller->story.count - 1];
}

static struct story_entry *add_step_entry(struct teller *teller, const json_t *record, const json_t *request)
{
    teller->entry_of[wire_count(record, "step")] = teller->story.count;
    struct story_entry *entry =
        add_entry(teller, record, wire_text(request, "type"), passage_title(teller->arena, request));
    entry->outcome = passage_outcome(&entry->tone, teller->arena, request, NULL);
    entry->continues = record != request;
    return entry;
}

static size_t count_repeated(struct passages earlier, struct passages now)
{
    size_t same = 0;
    while (same < earlier.count && same < now.count && passage_equals(&earlier.items[same], &now.items[same]))
        same++;
    return same;
}

/* Replaces the messages that a recent step has shown by a mention of it, and drops settings that are
 * unchanged. */
static void shorten_prompt(struct teller *teller, struct story_entry *entry)
{
    struct arena *arena = teller->arena;
    struct conversation now = {entry->step, "", {0}}, source = now;
    size_t known = 0;
    for (size_t i = 0; i < entry->asked.count; i++) {
        if (i == 0 && entry->asked.items[i].style == STYLE_DETAIL)
            now.settings = entry->asked.items[i].text;
        else
            LIST_ADD(arena, &now.said, entry->asked.items[i]);
    }
    for (size_t i = 0; i < CONVERSATIONS; i++) {
        size_t same = count_repeated(teller->recent[i].said, now.said);
        if (same > known) {
            known = same;
            source = teller->recent[i];
        }
    }
    teller->recent[teller->prompts++ % CONVERSATIONS] = now;
    entry->asked = (struct passages){0};
    if (strcmp(now.settings, source.settings) != 0)
        passages_add(&entry->asked, arena, STYLE_DETAIL, "settings", *now.settings ? now.settings : "(none)");
    if (known)
        passages_add(&entry->asked, arena, STYLE_NOTE, "",
                     arena_printf(arena, "%s as in step %" PRIu64,
                                  phrase_count(arena, known, "earlier message"), source.step));
    for (size_t i = known; i < now.said.count; i++)
        LIST_ADD(arena, &entry->asked, now.said.items[i]);
}

/* Most calls name only the run's own workdir, which heads the story. */
static void drop_usual_settings(struct teller *teller, struct passages *asked)
{
    struct passage usual = {
        STYLE_DETAIL, "settings",
        arena_printf(teller->arena, "workdir: %s\n", wire_text(teller->run->first, "workdir"))};
    struct passages all = *asked;
    asked->count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (!passage_equals(&all.items[i], &usual))
            asked->items[asked->count++] = all.items[i];
}

static void tell_request(struct teller *teller, const json_t *record)
{
    struct story_entry *entry = add_step_entry(teller, record, record);
    entry->child = ledger_step_child(&teller->run->steps.items[entry->step - 1], teller->arena);
    passages_of_request(&entry->asked, teller->arena, record);
    if (strcmp(entry->type, "model") == 0)
        shorten_prompt(teller, entry);
    else
        drop_usual_settings(teller, &entry->asked);
}

/* The entry that a wait or a reply goes into. */
static struct story_entry *open_entry(struct teller *teller, const json_t *record, const json_t *request)
{
    size_t index = teller->entry_of[wire_count(record, "step")];
    struct story_entry *entry =
        index >= teller->barrier ? &teller->story.items[index] : add_step_entry(teller, record, request);
    entry->to_ms = teller->clock.active_ms;
    return entry;
}

static void add_reply_facts(struct arena *arena, struct story_entry *entry, const json_t *reply)
{
    const json_t *tokens = json_object_get(reply, "tokens"), *result = json_object_get(reply, "result");
    if (json_is_true(json_object_get(reply, "replaced")))
        LIST_ADD(arena, &entry->facts, "replaced by the fork");
    else if (json_is_true(json_object_get(reply, "copied")))
        LIST_ADD(arena, &entry->facts, "copied by the fork");
    else if (!entry->continues)
        LIST_ADD(arena, &entry->facts, phrase_duration(arena, entry->to_ms - entry->from_ms));
    if (tokens)
        LIST_ADD(arena, &entry->facts,
                 arena_printf(arena, "%s%" PRIu64 " in, %" PRIu64 " out",
                              model_reply_usage(result).estimated ? "about " : "",
                              wire_count(tokens, "input"), wire_count(tokens, "output")));
    if (*wire_text(result, "policy"))
        LIST_ADD(arena, &entry->facts, arena_printf(arena, "policy %s", wire_text(result, "policy")));
}

static void tell_reply(struct teller *teller, const json_t *record, const json_t *request)
{
    struct story_entry *entry = open_entry(teller, record, request);
    entry->outcome = passage_outcome(&entry->tone, teller->arena, request, record);
    passages_of_reply(&entry->got, teller->arena, request, record);
    add_reply_facts(teller->arena, entry, record);
    for (struct conversation *recent = teller->recent; recent < teller->recent + CONVERSATIONS; recent++)
        for (size_t i = 0; recent->step == entry->step && i < entry->got.count; i++)
            LIST_ADD(teller->arena, &recent->said, entry->got.items[i]);
}

static void tell_wait(struct teller *teller, const json_t *record, const json_t *request)
{
    struct story_entry *entry = open_entry(teller, record, request);
    entry->outcome = arena_printf(teller->arena, "waits: %s", wire_text(record, "reason"));
    if (wire_count(record, "due_ms"))
        LIST_ADD(teller->arena, &entry->facts,
                 arena_printf(teller->arena, "until %s",
                              phrase_time(teller->arena, wire_count(record, "due_ms"))));
    else if (!wire_text_is(record, "reason", "ask"))
        passages_of_wait(&entry->got, teller->arena, record);
}

static void tell_decision(struct teller *teller, const json_t *record)
{
    struct arena *arena = teller->arena;
    bool allow = json_is_true(json_object_get(record, "allow"));
    struct story_entry *entry =
        add_entry(teller, record, "decision", arena_printf(arena, "by %s", wire_text(record, "by")));
    entry->continues = true;
    entry->outcome = allow ? "approved" : "rejected";
    entry->tone = allow ? TONE_GOOD : TONE_BAD;
    LIST_ADD(arena, &entry->facts, arena_printf(arena, "uid %" PRIu64, wire_count(record, "uid")));
    passages_add(&entry->got, arena, STYLE_PROSE, "why",
                 model_value_text(arena, json_object_get(record, "why")));
    passages_add(&entry->got, arena, STYLE_PROSE, "answer",
                 model_value_text(arena, json_object_get(record, "answer")));
    teller->barrier = teller->story.count;
}

static void tell_start(struct teller *teller, const json_t *record, bool was_running)
{
    struct story_entry *entry = add_entry(teller, record, "run",
                                          was_running       ? "resumed after a crash"
                                          : teller->barrier ? "resumed"
                                                            : "started");
    const char *name;
    json_t *budget;
    json_object_foreach (json_object_get(record, "budgets"), name, budget)
        LIST_ADD(teller->arena, &entry->facts,
                 arena_printf(teller->arena, "budget of %lld %s", json_integer_value(budget), name));
    teller->barrier = teller->story.count;
}

static void tell_stop(struct teller *teller, const json_t *record)
{
    struct story_entry *entry = add_entry(teller, record, "run", "stopped");
    entry->outcome = wire_text(record, "state");
    entry->tone = story_state_tone(entry->outcome);
    LIST_ADD(teller->arena, &entry->facts,
             arena_printf(teller->arena, "exit %" PRIu64, wire_count(record, "exit_status")));
    passages_add(&entry->got, teller->arena, STYLE_CODE, "reason", wire_text(record, "message"));
    teller->barrier = teller->story.count;
}

static void tell(struct teller *teller, const json_t *record, bool was_running)
{
    uint64_t step = wire_count(record, "step");
    const json_t *request = step ? teller->run->steps.items[step - 1].request : NULL;
    if (wire_text_is(record, "kind", "request"))
        tell_request(teller, record);
    else if (request && wire_text_is(record, "kind", "reply"))
        tell_reply(teller, record, request);
    else if (request && wire_text_is(record, "kind", "wait"))
        tell_wait(teller, record, request);
    else if (wire_text_is(record, "kind", "decision"))
        tell_decision(teller, record);
    else if (wire_text_is(record, "kind", "start"))
        tell_start(teller, record, was_running);
    else if (wire_text_is(record, "kind", "stop"))
        tell_stop(teller, record);
}

struct story story_tell(struct arena *arena, const struct ledger_run *run, uint64_t only)
{
    struct teller teller = {
        .arena = arena, .run = run, .entry_of = arena_alloc(arena, (run->steps.count + 1) * sizeof(size_t))};
    size_t i;
    json_t *record;
    json_array_foreach (run->records, i, record) {
        bool was_running = teller.clock.running;
        run_clock_advance(&teller.clock, record);
        if (!only || wire_count(record, "step") == only)
            tell(&teller, record, was_running);
    }
    return teller.story;
}
