/* tooljail-flow diff: finds the first difference between two runs. */
#include <inttypes.h>
#include <string.h>

#include "programs/flow/views/format.h"
#include "programs/flow/views/terminal.h"
#include "programs/flow/views/views.h"

enum {
    CONTEXT_MAX = 200 /* bytes shown before the first difference */
};

/* One run, as far as it has been compared. */
struct compared_run {
    const struct ledger_run *run;
    uint64_t step;             /* the current one, or 0 if there is none left */
    struct text_blocks blocks; /* of its request, its reply, or the run's end */
};

/* A fork, or a second checkout, does the same work in another directory. */
static const char *without_workdir(struct arena *arena, const struct ledger_run *run, const char *text)
{
    const char *workdir = member_text(run->first, "workdir");
    AUTO_BUFFER struct buffer out = {0};
    for (const char *found; strlen(workdir) > 1 && (found = strstr(text, workdir));
         text = found + strlen(workdir))
        buffer_printf(&out, "%.*s$WORKDIR", (int)(found - text), text);
    return arena_printf(arena, "%s%s", buffer_text(&out), text);
}

static void read_request(struct compared_run *side, struct arena *arena, uint64_t step)
{
    const json_t *request = side->run->steps.items[step - 1].request;
    *side = (struct compared_run){side->run, step, {0}};
    blocks_add(&side->blocks, arena, STYLE_CODE, member_text(request, "type"),
               blocks_whole_title(arena, request));
    blocks_of_request(&side->blocks, arena, request);
}

static void read_reply(struct compared_run *side, struct arena *arena)
{
    const struct ledger_step *step = &side->run->steps.items[side->step - 1];
    enum tone tone;
    side->blocks = (struct text_blocks){0};
    blocks_add(&side->blocks, arena, STYLE_CODE, "outcome",
               blocks_outcome(&tone, arena, step->request, step->reply));
    blocks_of_reply(&side->blocks, arena, step->request, step->reply);
}

static void read_end(struct compared_run *side, struct arena *arena)
{
    *side = (struct compared_run){side->run, 0, {0}};
    blocks_add(&side->blocks, arena, STYLE_CODE, "end",
               side->run->stop ? arena_printf(arena, "%s, exit %" PRIu64, ledger_run_state(side->run),
                                              member_count(side->run->stop, "exit_status"))
                               : ledger_run_state(side->run));
}

static bool agree_at(const struct compared_run sides[2], size_t index)
{
    AUTO_ARENA struct arena arena = {0};
    if (index >= sides[0].blocks.count || index >= sides[1].blocks.count)
        return false;
    struct text_block a = sides[0].blocks.items[index], b = sides[1].blocks.items[index];
    if (blocks_equal(&a, &b))
        return true;
    a.text = without_workdir(&arena, sides[0].run, a.text);
    b.text = without_workdir(&arena, sides[1].run, b.text);
    return blocks_equal(&a, &b);
}

static size_t count_agreeing(const struct compared_run sides[2])
{
    size_t count = 0;
    while (agree_at(sides, count))
        count++;
    return count;
}

static bool agree(const struct compared_run sides[2])
{
    return sides[0].blocks.count == sides[1].blocks.count && count_agreeing(sides) == sides[0].blocks.count;
}

/* Steps that were in progress together may have begun in any order. */
static bool overlaps(const struct ledger_run *run, uint64_t earlier, uint64_t later)
{
    const json_t *reply = run->steps.items[earlier - 1].reply;
    return !reply || member_count(reply, "seq") > member_count(run->steps.items[later - 1].request, "seq");
}

/* Searches the second run, from step NEXT on, for the first one's request. Else it stays at NEXT. */
static bool find_matching_step(struct compared_run sides[2], struct arena *arena, const bool *taken,
                               uint64_t next)
{
    const struct ledger_run *run = sides[1].run;
    for (uint64_t step = next; step <= run->steps.count && overlaps(run, next, step); step++) {
        read_request(&sides[1], arena, step);
        if (!taken[step] && agree(sides))
            return true;
    }
    read_request(&sides[1], arena, next);
    return false;
}

/* Returns which part differs, whose blocks SIDES then hold, or NULL. Counts the steps that agree. */
static const char *compare(struct compared_run sides[2], struct arena *arena, uint64_t *agreeing)
{
    size_t counts[] = {sides[0].run->steps.count, sides[1].run->steps.count};
    bool *taken = arena_alloc(arena, counts[1] + 2);
    uint64_t next[] = {1, 1};
    for (; next[0] <= counts[0] && next[1] <= counts[1]; next[0]++, ++*agreeing) {
        read_request(&sides[0], arena, next[0]);
        if (!find_matching_step(sides, arena, taken, next[1]))
            return "request";
        read_reply(&sides[0], arena);
        read_reply(&sides[1], arena);
        if (!agree(sides))
            return "reply";
        for (taken[sides[1].step] = true; taken[next[1]];)
            next[1]++;
    }
    for (size_t i = 0; i < 2; i++) {
        if (next[i] <= counts[i])
            read_request(&sides[i], arena, next[i]);
        else
            read_end(&sides[i], arena);
    }
    return agree(sides) ? NULL : "end";
}

/* Where to start showing two texts, so that their first difference is in view. */
static size_t common_start(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    return same > CONTEXT_MAX ? format_fit(a, same - CONTEXT_MAX) : 0;
}

static void add_difference(struct view *view, const struct compared_run sides[2])
{
    size_t first = count_agreeing(sides), skipped = 0;
    if (!view->settings.full && first < sides[0].blocks.count && first < sides[1].blocks.count)
        skipped = common_start(sides[0].blocks.items[first].text, sides[1].blocks.items[first].text);
    for (const struct compared_run *side = sides; side < sides + 2; side++) {
        buffer_add_text(&view->out, "\n");
        text_add_printable(&view->out, side->run->id);
        if (side->step) {
            const json_t *request = side->run->steps.items[side->step - 1].request;
            text_add_printable(&view->out, arena_printf(&view->arena, ", step %" PRIu64 ", %s: %s",
                                                        side->step, member_text(request, "type"),
                                                        blocks_title(&view->arena, request)));
        }
        buffer_add_text(&view->out, first < side->blocks.count ? "\n" : "\n  (nothing more)\n");
        for (size_t i = first; i < side->blocks.count; i++) {
            struct text_block block = side->blocks.items[i];
            if (i == first && skipped)
                block.text = arena_printf(&view->arena, "…%s", block.text + skipped);
            if (!agree_at(sides, i))
                terminal_add_block(&view->out, &block, view->settings.full);
        }
    }
}

static json_t *describe_side(const struct compared_run sides[2], const struct compared_run *side)
{
    json_t *differing = json_array();
    for (size_t i = 0; i < side->blocks.count; i++)
        if (!agree_at(sides, i))
            json_array_append_new(differing, json_pack("{ss ss}", "label", side->blocks.items[i].label,
                                                       "text", side->blocks.items[i].text));
    return json_pack("{so so? so}", "id", text_json(side->run->id), "step",
                     side->step ? json_integer((json_int_t)side->step) : NULL, "differing", differing);
}

static int diff(struct view *view, struct error *err)
{
    (void)err;
    struct compared_run sides[2] = {{.run = &view->runs[0]}, {.run = &view->runs[1]}};
    uint64_t agreeing = 0;
    const char *part = compare(sides, &view->arena, &agreeing),
               *steps = format_count(&view->arena, agreeing, "step");
    if (view->settings.json) {
        AUTO_JSON json_t *json =
            json_pack("{sI ss? s[oo]}", "agreeing_steps", (json_int_t)agreeing, "part_in", part, "runs",
                      describe_side(sides, &sides[0]), describe_side(sides, &sides[1]));
        text_add_json_line(&view->out, json);
    } else if (part) {
        buffer_printf(&view->out, "The runs agree for %s, and then part in %s %s.\n", steps,
                      strcmp(part, "end") ? "a" : "their", part);
        add_difference(view, sides);
    } else {
        buffer_printf(&view->out, "The runs agree in their %s and their end.\n", steps);
    }
    return part ? 1 : 0;
}

static const struct option_row rows[] = {
    {"--full", 0, NULL, FIELD(OPTION_SWITCH, full), "cut no text short"},
    JSON_ROW,
    LAST_ROWS,
};

const struct view_command view_diff = {
    "diff [OPTIONS] ID ID", "Shows where two runs part, and exits with 1 if they do.", rows, 2, diff};
