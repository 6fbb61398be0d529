/*
 * tooljail-flow report: a run as one HTML page, which runs no script and fetches nothing. Text from a run
 * enters only through add_text, and never into a tag.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sha2.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/flow/recorded.h"
#include "programs/flow/views/format.h"
#include "programs/flow/views/page_style.h"
#include "programs/flow/views/summary.h"
#include "programs/flow/views/terminal.h"
#include "programs/flow/views/timeline.h"
#include "programs/flow/views/views.h"

enum {
    FOLD_LINES = 24,
    FOLD_BYTES = 2400,
    PREVIEW_BYTES = 90,
    BLOCK_MAX = 256 << 10,
    CHART_WIDTH = 1000,
    ROW_HEIGHT = 14,
};

static const char *const tones[] = {
    [TONE_PLAIN] = "", [TONE_GOOD] = "good", [TONE_BAD] = "bad", [TONE_WAITING] = "waiting"};
static const char *const styles[] = {
    [STYLE_PROSE] = "prose", [STYLE_CODE] = "code", [STYLE_DIFF] = "code diff",
    [STYLE_ALERT] = "alert", [STYLE_NOTE] = "note", [STYLE_DETAIL] = "code detail"};
/* Each is a CSS class, and a row of the chart. */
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

/* The HTML element for a line of a diff that starts with FIRST, or NULL. */
static const char *diff_element(char first)
{
    if (first == '+')
        return "ins";
    if (first == '-')
        return "del";
    return first == '@' ? "i" : NULL;
}

static void add_lines(struct buffer *out, const struct text_block *block)
{
    const char *at = block->text, *end = at + format_fit(at, BLOCK_MAX);
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *mark = block->style == STYLE_DIFF ? diff_element(*at) : NULL;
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

static void add_block(struct buffer *out, struct arena *arena, const struct text_block *block)
{
    size_t lines = 0, length = strlen(block->text);
    for (size_t i = 0; i < length; i++)
        lines += block->text[i] == '\n' || i + 1 == length;
    bool folded = block->style == STYLE_DETAIL ? lines > 1 || length > PREVIEW_BYTES
                                               : lines > FOLD_LINES || length > FOLD_BYTES;
    add_text(out, "<dt>", block->label, "</dt>");
    buffer_printf(out, "<dd class=\"%s\">", styles[block->style]);
    if (folded) {
        add_text(out, "<details><summary>", format_clip(arena, block->text, PREVIEW_BYTES), "");
        buffer_printf(out, " <i>%s</i></summary>", format_count(arena, lines, "line"));
    }
    buffer_add_text(out, "<div>");
    add_lines(out, block);
    buffer_add_text(out, folded ? "</div></details></dd>\n" : "</div></dd>\n");
}

static void add_blocks(struct buffer *out, struct arena *arena, const char *class, struct text_blocks blocks)
{
    if (!blocks.count)
        return;
    buffer_printf(out, "<dl class=\"%s\">\n", class);
    for (size_t i = 0; i < blocks.count; i++)
        add_block(out, arena, &blocks.items[i]);
    buffer_add_text(out, "</dl>\n");
}

static void add_badge(struct buffer *out, enum tone tone, const char *text)
{
    buffer_printf(out, "<span class=\"badge %s\">", tones[tone]);
    add_text(out, "", text, "</span> ");
}

static size_t kind_of(const struct timeline_entry *entry)
{
    size_t kind = 0;
    while (kind < COUNT(kinds) - 1 && strcmp(entry->type, kinds[kind]) != 0)
        kind++;
    return kind;
}

static size_t count_violations(const struct timeline_entry *entry)
{
    size_t count = 0;
    for (size_t i = 0; i < entry->reply.count; i++)
        count += entry->reply.items[i].style == STYLE_ALERT &&
                 strcmp(entry->reply.items[i].label, "violation") == 0;
    return count;
}

static void add_entry(struct buffer *out, struct arena *arena, const struct timeline_entry *entry)
{
    buffer_add_text(out, "<header>");
    if (entry->step) {
        buffer_printf(out, "<span class=\"number\">%" PRIu64 "</span> ", entry->step);
        add_text(out, "<span class=\"type\">", entry->type, "</span> ");
    }
    add_text(out, "<h2>", entry->title, "</h2> ");
    if (count_violations(entry))
        add_badge(out, TONE_BAD, format_count(arena, count_violations(entry), "violation"));
    if (*entry->outcome)
        add_badge(out, entry->tone, entry->outcome);
    buffer_add_text(out, "<span class=\"facts\">");
    for (size_t i = 0; i < entry->facts.count; i++)
        add_text(out, "", entry->facts.items[i], " · ");
    const char *time = format_time(arena, entry->time_ms);
    add_text(out, "", entry->step && !entry->continues ? strchr(time, ' ') + 1 : time, "</span></header>\n");
    add_blocks(out, arena, "asked", entry->request);
    add_blocks(out, arena, "got", entry->reply);
}

static int add_child(struct buffer *out, const char *id, struct ledger *ledger, struct error *err);

/* The chart links to the entries of the outermost timeline, so only those are NAMED with an id. */
static int add_timeline(struct buffer *out, struct timeline timeline, bool named, struct ledger *ledger,
                        struct error *err)
{
    buffer_add_text(out, "<ol>\n");
    for (size_t i = 0; i < timeline.count; i++) {
        AUTO_ARENA struct arena arena = {0};
        const struct timeline_entry *entry = &timeline.items[i];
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

/* A report is made to be shared, so it also withholds the secrets that release 0.1.0 left in its records. */
static struct timeline redacted_timeline(struct arena *arena, const struct ledger_run *run)
{
    for (size_t i = 0; i < run->steps.count; i++) {
        json_t *record = run->steps.items[i].request;
        json_object_set_new(record, "request",
                            recorded_request(run->first, NULL, member_text(record, "type"),
                                             json_object_get(record, "request")));
    }
    return timeline_build(arena, run, 0);
}

static int add_child(struct buffer *out, const char *id, struct ledger *ledger, struct error *err)
{
    AUTO_LEDGER_RUN struct ledger_run child = {0};
    if (ledger_run_find(&child, ledger, id, err) < 0)
        return -1;
    add_text(out, "<details class=\"child\" open><summary>run ", id, "</summary>\n");
    int status = add_timeline(out, redacted_timeline(&child.arena, &child), false, ledger, err);
    buffer_add_text(out, "</details>\n");
    return status;
}

static void add_chart(struct buffer *out, struct timeline timeline, uint64_t active_ms)
{
    uint64_t span = active_ms ? active_ms : 1;
    buffer_printf(out,
                  "<figure><figcaption>model<br>tool<br>other</figcaption><svg viewBox=\"0 0 %d %zu\" "
                  "preserveAspectRatio=\"none\" aria-label=\"The steps over the running time\">\n",
                  CHART_WIDTH + 3, COUNT(kinds) * ROW_HEIGHT);
    for (size_t i = 0; i < timeline.count; i++) {
        const struct timeline_entry *entry = &timeline.items[i];
        if (!entry->step)
            continue;
        buffer_printf(out,
                      "<a href=\"#entry-%zu\"><rect class=\"%s\" x=\"%" PRIu64 "\" y=\"%zu\" width=\"%" PRIu64
                      "\" height=\"%d\"><title>step %" PRIu64,
                      i, entry->tone == TONE_BAD || count_violations(entry) ? "bad" : kinds[kind_of(entry)],
                      entry->from_ms * CHART_WIDTH / span, kind_of(entry) * ROW_HEIGHT + 2,
                      (entry->to_ms - entry->from_ms) * CHART_WIDTH / span + 3, ROW_HEIGHT - 4, entry->step);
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
    add_text(out, "<h1>Run ", member_text(summary, "id"), " ");
    add_badge(out, timeline_state_tone(member_text(summary, "state")), member_text(summary, "state"));
    buffer_add_text(out, "</h1>\n<ul class=\"figures\">");
    for (size_t i = 0; i < COUNT(figures); i++)
        buffer_printf(out, "<li><b>%" PRIu64 "</b> %s</li>", member_count(summary, figures[i][0]),
                      figures[i][1]);
    buffer_printf(out, "<li><b>%s</b> running</li></ul>\n",
                  format_duration(arena, member_count(summary, "active_ms")));
    add_blocks(out, arena, "about", summary_blocks(arena, summary));
}

static int add_page(struct buffer *out, const struct ledger_run *run, struct ledger *ledger,
                    struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *summary = summary_make(run, ledger, err);
    if (!summary)
        return -1;
    struct timeline timeline = redacted_timeline(&arena, run);
    add_head(out, run->id);
    buffer_add_text(out, "<body><main>\n");
    add_summary(out, &arena, summary);
    add_chart(out, timeline, member_count(summary, "active_ms"));
    if (add_timeline(out, timeline, true, ledger, err) < 0)
        return -1;
    buffer_add_text(out, "</main></body></html>\n");
    return 0;
}

/* A report is often saved in the workdir, where a tool may have left a link at that path. */
static int save(const struct view *view, struct error *err)
{
    const char *path = view->settings.output;
    struct stat file, ledger;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (fd < 0 ? errno == ELOOP || errno == ENXIO
               : fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) || file.st_nlink > 1)
        return error_set(err, 0, "%s is a link or a special file; remove it, or redirect the output", path);
    if (fd >= 0 && stat(view->ledger.path, &ledger) == 0 && ledger.st_dev == file.st_dev &&
        ledger.st_ino == file.st_ino)
        return error_set(err, 0, "%s is the ledger; name another file", path);
    if (fd < 0 || ftruncate(fd, 0) < 0 || fd_write_all(fd, view->out.data, view->out.length) < 0)
        return error_set(err, errno, "write %s", path);
    return 0;
}

static int report(struct view *view, struct error *err)
{
    if (add_page(&view->out, &view->runs[0], &view->ledger, err) < 0 ||
        (view->settings.output && save(view, err) < 0))
        return -1;
    if (view->settings.output)
        buffer_free(&view->out);
    return 0;
}

static const struct option_row rows[] = {
    {"--output", 'o', "FILE", FIELD(OPTION_TEXT, output), "write the page there, not to the standard output"},
    LAST_ROWS,
};

const struct view_command view_report = {
    "report [OPTIONS] ID", "Makes one self-contained HTML page of a run and its children.", rows, 1, report};
