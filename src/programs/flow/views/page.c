/* A run as one HTML page. Text from a run enters only through add_text, and never into a tag. */
#include "programs/flow/views/page.h"

#include <inttypes.h>
#include <sha2.h>
#include <string.h>

#include "programs/flow/recorded.h"
#include "programs/flow/views/page_style.h"
#include "programs/flow/views/phrase.h"
#include "programs/flow/views/story.h"
#include "programs/flow/views/summary.h"
#include "programs/flow/views/terminal.h"

enum {
    FOLD_LINES = 24,
    FOLD_BYTES = 2400,
    PREVIEW_BYTES = 90,
    PASSAGE_MAX = 256 << 10,
    CHART_WIDTH = 1000,
    LANE_HEIGHT = 14,
};

static const char *const tones[] = {
    [TONE_PLAIN] = "", [TONE_GOOD] = "good", [TONE_BAD] = "bad", [TONE_WAITING] = "waiting"};
static const char *const styles[] = {
    [STYLE_PROSE] = "prose", [STYLE_CODE] = "code", [STYLE_DIFF] = "code diff",
    [STYLE_ALERT] = "alert", [STYLE_NOTE] = "note", [STYLE_DETAIL] = "code detail"};
/* Each is a class, and a lane of the chart. */
static const char *const kinds[] = {"model", "tool", "other"};

static void add_text_n(struct buffer *out, const char *text, size_t length)
{
    AUTO_BUFFER struct buffer printable = {0};
    terminal_add_line(&printable, text, length);
    for (const char *at = buffer_text(&printable); *at;) {
        size_t plain = strcspn(at, "<>&\"'");
        buffer_add(out, at, plain);
        at += plain;
        if (*at)
            buffer_printf(out, "&#%d;", *at++);
    }
}

static void add_text(struct buffer *out, const char *before, const char *text, const char *after)
{
    buffer_add_text(out, before);
    add_text_n(out, text, strlen(text));
    buffer_add_text(out, after);
}

static void add_lines(struct buffer *out, const struct passage *passage)
{
    const char *at = passage->text, *end = at + phrase_fit(at, PASSAGE_MAX);
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *mark = passage->style != STYLE_DIFF ? NULL
                           : *at == '+'                 ? "ins"
                           : *at == '-'                 ? "del"
                           : *at == '@'                 ? "i"
                                                        : NULL;
        if (mark)
            buffer_printf(out, "<%s>", mark);
        add_text_n(out, at, (size_t)((newline ? newline : end) - at));
        buffer_add_text(out, newline ? "\n" : "");
        if (mark)
            buffer_printf(out, "</%s>", mark);
        at = newline ? newline + 1 : end;
    }
    if (*at)
        buffer_printf(out, "<i>%zu more bytes are in the ledger; see tooljail-flow show --step</i>",
                      strlen(at));
}

static void add_passage(struct buffer *out, struct arena *arena, const struct passage *passage)
{
    size_t lines = 0, length = strlen(passage->text);
    for (size_t i = 0; i < length; i++)
        lines += passage->text[i] == '\n' || i + 1 == length;
    bool folded = passage->style == STYLE_DETAIL ? lines > 1 || length > PREVIEW_BYTES
                                                 : lines > FOLD_LINES || length > FOLD_BYTES;
    add_text(out, "<dt>", passage->label, "</dt>");
    buffer_printf(out, "<dd class=\"%s\">", styles[passage->style]);
    if (folded) {
        add_text(out, "<details><summary>", phrase_clip(arena, passage->text, PREVIEW_BYTES), "");
        buffer_printf(out, " <i>%s</i></summary>", phrase_count(arena, lines, "line"));
    }
    buffer_add_text(out, "<div>");
    add_lines(out, passage);
    buffer_add_text(out, folded ? "</div></details></dd>\n" : "</div></dd>\n");
}

static void add_passages(struct buffer *out, struct arena *arena, const char *class, struct passages passages)
{
    if (!passages.count)
        return;
    buffer_printf(out, "<dl class=\"%s\">\n", class);
    for (size_t i = 0; i < passages.count; i++)
        add_passage(out, arena, &passages.items[i]);
    buffer_add_text(out, "</dl>\n");
}

static void add_badge(struct buffer *out, enum tone tone, const char *text)
{
    buffer_printf(out, "<span class=\"badge %s\">", tones[tone]);
    add_text(out, "", text, "</span> ");
}

static size_t kind_of(const struct story_entry *entry)
{
    size_t kind = 0;
    while (kind < COUNT(kinds) - 1 && strcmp(entry->type, kinds[kind]) != 0)
        kind++;
    return kind;
}

static size_t count_violations(const struct story_entry *entry)
{
    size_t count = 0;
    for (size_t i = 0; i < entry->got.count; i++)
        count +=
            entry->got.items[i].style == STYLE_ALERT && strcmp(entry->got.items[i].label, "violation") == 0;
    return count;
}

static void add_entry(struct buffer *out, struct arena *arena, const struct story_entry *entry)
{
    buffer_add_text(out, "<header>");
    if (entry->step) {
        buffer_printf(out, "<span class=\"number\">%" PRIu64 "</span> ", entry->step);
        add_text(out, "<span class=\"type\">", entry->type, "</span> ");
    }
    add_text(out, "<h2>", entry->title, "</h2> ");
    if (count_violations(entry))
        add_badge(out, TONE_BAD, phrase_count(arena, count_violations(entry), "violation"));
    if (*entry->outcome)
        add_badge(out, entry->tone, entry->outcome);
    buffer_add_text(out, "<span class=\"facts\">");
    for (size_t i = 0; i < entry->facts.count; i++)
        add_text(out, "", entry->facts.items[i], " · ");
    const char *time = phrase_time(arena, entry->time_ms);
    add_text(out, "", entry->step && !entry->continues ? strchr(time, ' ') + 1 : time, "</span></header>\n");
    add_passages(out, arena, "asked", entry->asked);
    add_passages(out, arena, "got", entry->got);
}

static int add_child(struct buffer *out, const char *id, struct ledger *ledger, struct error *err);

/* The chart links to the entries of the outermost story, so only those are NAMED. */
static int add_story(struct buffer *out, struct story story, bool named, struct ledger *ledger,
                     struct error *err)
{
    buffer_add_text(out, "<ol>\n");
    for (size_t i = 0; i < story.count; i++) {
        AUTO_ARENA struct arena arena = {0};
        const struct story_entry *entry = &story.items[i];
        buffer_printf(out, "<li class=\"%s\"%s>", entry->step ? kinds[kind_of(entry)] : "event",
                      named ? arena_printf(&arena, " id=\"entry-%zu\"", i) : "");
        add_entry(out, &arena, entry);
        if (entry->child && add_child(out, entry->child, ledger, err) < 0)
            return -1;
        buffer_add_text(out, "</li>\n");
    }
    buffer_add_text(out, "</ol>\n");
    return 0;
}

/* A report is made to be passed on, so it withholds too what a record of 0.1.0 does not. */
static struct story tell_without_secrets(struct arena *arena, const struct ledger_run *run)
{
    for (size_t i = 0; i < run->steps.count; i++) {
        json_t *record = run->steps.items[i].request;
        json_object_set_new(record, "request",
                            recorded_request(run->first, NULL, wire_text(record, "type"),
                                             json_object_get(record, "request")));
    }
    return story_tell(arena, run, 0);
}

static int add_child(struct buffer *out, const char *id, struct ledger *ledger, struct error *err)
{
    AUTO_LEDGER_RUN struct ledger_run child = {0};
    if (ledger_run_find(&child, ledger, id, err) < 0)
        return -1;
    add_text(out, "<details class=\"child\" open><summary>run ", id, "</summary>\n");
    int status = add_story(out, tell_without_secrets(&child.arena, &child), false, ledger, err);
    buffer_add_text(out, "</details>\n");
    return status;
}

static void add_chart(struct buffer *out, struct story story, uint64_t active_ms)
{
    uint64_t span = active_ms ? active_ms : 1;
    buffer_printf(out,
                  "<figure><figcaption>model<br>tool<br>other</figcaption><svg viewBox=\"0 0 %d %zu\" "
                  "preserveAspectRatio=\"none\" aria-label=\"The steps over the running time\">\n",
                  CHART_WIDTH + 3, COUNT(kinds) * LANE_HEIGHT);
    for (size_t i = 0; i < story.count; i++) {
        const struct story_entry *entry = &story.items[i];
        if (!entry->step)
            continue;
        buffer_printf(out,
                      "<a href=\"#entry-%zu\"><rect class=\"%s\" x=\"%" PRIu64 "\" y=\"%zu\" width=\"%" PRIu64
                      "\" height=\"%d\"><title>step %" PRIu64,
                      i, entry->tone == TONE_BAD || count_violations(entry) ? "bad" : kinds[kind_of(entry)],
                      entry->from_ms * CHART_WIDTH / span, kind_of(entry) * LANE_HEIGHT + 2,
                      (entry->to_ms - entry->from_ms) * CHART_WIDTH / span + 3, LANE_HEIGHT - 4, entry->step);
        add_text(out, ": ", entry->title, "</title></rect></a>\n");
    }
    buffer_add_text(out, "</svg></figure>\n");
}

static void add_head(struct buffer *out, const char *id)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)PAGE_STYLE, strlen(PAGE_STYLE));
    SHA256Final(digest, &context);
    AUTO_JSON json_t *hash = text_base64((const char *)digest, sizeof digest);
    buffer_printf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'sha256-%s'; "
        "base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>%s</style>\n",
        json_string_value(hash), PAGE_STYLE);
    add_text(out, "<title>Run ", id, " · tooljail-flow</title></head>\n");
}

static void add_summary(struct buffer *out, struct arena *arena, const json_t *summary)
{
    static const char *const figures[][2] = {{"steps", "steps"},
                                             {"input_tokens", "tokens in"},
                                             {"output_tokens", "tokens out"},
                                             {"violations", "violations"}};
    add_text(out, "<h1>Run ", wire_text(summary, "id"), " ");
    add_badge(out, story_state_tone(wire_text(summary, "state")), wire_text(summary, "state"));
    buffer_add_text(out, "</h1>\n<ul class=\"figures\">");
    for (size_t i = 0; i < COUNT(figures); i++)
        buffer_printf(out, "<li><b>%" PRIu64 "</b> %s</li>", wire_count(summary, figures[i][0]),
                      figures[i][1]);
    buffer_printf(out, "<li><b>%s</b> running</li></ul>\n",
                  phrase_duration(arena, wire_count(summary, "active_ms")));
    add_passages(out, arena, "about", summary_passages(arena, summary));
}

int page_add(struct buffer *out, const struct ledger_run *run, struct ledger *ledger, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *summary = summary_make(run, ledger, err);
    if (!summary)
        return -1;
    struct story story = tell_without_secrets(&arena, run);
    add_head(out, run->id);
    buffer_add_text(out, "<body><main>\n");
    add_summary(out, &arena, summary);
    add_chart(out, story, wire_count(summary, "active_ms"));
    if (add_story(out, story, true, ledger, err) < 0)
        return -1;
    buffer_add_text(out, "</main></body></html>\n");
    return 0;
}
