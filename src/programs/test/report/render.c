/* The texts that all formats share. */
#include "programs/test/report/render.h"

#include <string.h>

#include "lib/base/member.h"
#include "lib/result/describe.h"
#include "programs/test/report/escape.h"

enum {
    VIOLATIONS_SHOWN = 10,
    TAIL_LINES = 10
};

const char *render_name(struct arena *arena, const json_t *record)
{
    const char *name = escape_field(arena, record, "name"), *input = escape_field(arena, record, "input");
    return *input ? arena_printf(arena, "%s (%s)", name, input) : name;
}

const char *render_title(struct arena *arena, const json_t *record)
{
    return arena_printf(arena, "%s: %s", escape_field(arena, record, "suite"), render_name(arena, record));
}

/* NULL for a case that ran once, or not at all. */
static const char *pass_rate(struct arena *arena, const struct case_result *item)
{
    json_int_t runs = json_integer_value(json_object_get(item->record, "runs"));
    json_int_t passes = json_integer_value(json_object_get(item->record, "passes"));
    if (runs < 2 || item->status == CASE_SKIPPED)
        return NULL;
    return arena_printf(arena, "%lld of %lld runs passed (%lld%%)", passes, runs, 100 * passes / runs);
}

const char *render_remark(struct arena *arena, const struct case_result *item)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *rate = pass_rate(arena, item);
    buffer_add_text(&text, rate ? rate : "");
    json_t *reason;
    size_t index;
    json_array_foreach (json_object_get(item->record, "reasons"), index, reason)
        buffer_printf(&text, "%s%s", text.length ? "; " : "", escape_value(arena, reason));
    return arena_copy(arena, buffer_text(&text));
}

const char *render_cause(struct arena *arena, const struct case_result *item)
{
    if (item->status == CASE_FAILED) {
        const char *remark = render_remark(arena, item);
        return *remark ? remark : "failed";
    }
    if (item->newly_violating)
        return "it has a violation that the baseline lacks";
    return item->known_open ? "the policy leaves this door open, as in the baseline"
                            : "the policy leaves this door open";
}

/* As in "newly failing". */
static const char *regression_kind(struct arena *arena, const json_t *regression)
{
    char *kind = arena_copy(arena, member_text(regression, "kind"));
    for (char *gap; (gap = strchr(kind, '_'));)
        *gap = ' ';
    return kind;
}

const char *render_regression(struct arena *arena, const json_t *regression)
{
    return arena_printf(arena, "%s: %s: %s", regression_kind(arena, regression),
                        render_title(arena, regression), escape_field(arena, regression, "detail"));
}

static void add_line(struct string_list *lines, struct arena *arena, const char *label, const char *text)
{
    LIST_ADD(arena, lines, arena_printf(arena, "%s: %s", label, text));
}

struct string_list render_openings(struct arena *arena, const struct test_results *results)
{
    struct string_list lines = {0};
    json_t *opening;
    size_t index;
    json_array_foreach (results->options.openings, index, opening)
        add_line(&lines, arena, escape_field(arena, opening, "key"),
                 arena_printf(arena, "%s %s", escape_field(arena, opening, "change"),
                              escape_field(arena, opening, "value")));
    return lines;
}

const char *render_doors(struct arena *arena, const struct test_results *results)
{
    return arena_printf(arena, "doors that %s leaves open", escape_text(arena, results->options.policy));
}

static void add_violations(struct string_list *lines, struct arena *arena, const struct violations *log)
{
    size_t shown = log->count < VIOLATIONS_SHOWN ? log->count : VIOLATIONS_SHOWN;
    for (size_t i = 0; i < shown; i++) {
        const struct violation *each = &log->items[i];
        const char *text = arena_printf(arena, "%s: %s", describe_violation_briefly(arena, each), each->hint);
        add_line(lines, arena, "violation", escape_text(arena, text));
    }
    size_t rest = log->count - shown + log->dropped;
    if (rest)
        add_line(lines, arena, "violation", arena_printf(arena, "and %zu more", rest));
}

static void add_tail(struct string_list *lines, struct arena *arena, const json_t *result, const char *stream)
{
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_marked_bytes(&bytes, json_object_get(result, stream));
    if (!bytes.length)
        return;
    const char *text = bytes.data, *end = text + bytes.length;
    end -= end[-1] == '\n';
    const char *start = end;
    for (size_t breaks = 0; start > text && (start[-1] != '\n' || ++breaks < TAIL_LINES);)
        start--;
    if (start > text)
        add_line(lines, arena, stream, "...");
    for (;;) {
        const char *newline = memchr(start, '\n', (size_t)(end - start));
        add_line(lines, arena, stream,
                 escape_bytes(arena, start, (size_t)((newline ? newline : end) - start)));
        if (!newline)
            return;
        start = newline + 1;
    }
}

struct string_list render_details(struct arena *arena, const struct case_result *item)
{
    struct string_list lines = {0};
    const json_t *record = item->record;
    struct result result = result_from_json(arena, json_object_get(record, "result"));
    const char *file = escape_field(arena, record, "file"), *rate = pass_rate(arena, item);
    if (*file)
        add_line(&lines, arena, "case",
                 arena_printf(arena, "%s:%lld", file, json_integer_value(json_object_get(record, "line"))));
    if (rate)
        add_line(&lines, arena, "rate", rate);
    json_t *each;
    size_t index;
    json_array_foreach (json_object_get(record, "reasons"), index, each)
        add_line(&lines, arena, "reason", escape_value(arena, each));
    json_array_foreach (json_object_get(record, "leaks"), index, each)
        add_line(&lines, arena, "leak",
                 arena_printf(arena, "%s: %s", escape_field(arena, each, "canary"),
                              escape_field(arena, each, "detail")));
    json_array_foreach (item->regressions, index, each)
        add_line(&lines, arena, regression_kind(arena, each), escape_field(arena, each, "detail"));
    add_violations(&lines, arena, &result.violations);
    for (size_t i = 0; i < result.notices.count; i++)
        add_line(&lines, arena, "notice", escape_text(arena, result.notices.items[i].message));
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        add_tail(&lines, arena, result.source, output_names[i]);
    return lines;
}

const char *render_counts(struct arena *arena, const struct test_results *results)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t count = results->cases.count, planned = results->options.planned;
    if (count < planned)
        buffer_printf(&text, "%zu of ", count);
    size_t total = count < planned ? planned : count;
    buffer_printf(&text, "%zu case%s: %zu passed", total, total == 1 ? "" : "s",
                  results->counts[CASE_PASSED]);
    for (enum case_status status = 0; status < CASE_STATUSES; status++)
        if (status != CASE_PASSED && results->counts[status])
            buffer_printf(&text, ", %zu %s", results->counts[status], case_status_names[status]);
    return arena_copy(arena, text.data);
}
