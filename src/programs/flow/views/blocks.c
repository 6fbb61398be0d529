/* A step's request and reply, as labeled blocks of text. */
#include "programs/flow/views/blocks.h"

#include <inttypes.h>
#include <string.h>

#include "lib/db/withhold.h"
#include "lib/result/describe.h"
#include "programs/flow/model/content.h"
#include "programs/flow/views/format.h"

enum {
    TITLE_MAX = 100
};

void blocks_add(struct text_blocks *out, struct arena *arena, enum block_style style, const char *label,
                const char *text)
{
    if (*text)
        LIST_ADD(arena, out, (struct text_block){style, label, text});
}

bool blocks_equal(const struct text_block *a, const struct text_block *b)
{
    return strcmp(a->label, b->label) == 0 && strcmp(a->text, b->text) == 0;
}

static const char *field(struct arena *arena, const json_t *object, const char *key)
{
    return model_value_text(arena, json_object_get(object, key));
}

static void add_field(struct text_blocks *out, struct arena *arena, enum block_style style,
                      const json_t *object, const char *key)
{
    blocks_add(out, arena, style, key, field(arena, object, key));
}

/* For a {text, base64} at KEY. */
static void add_stream(struct text_blocks *out, struct arena *arena, enum block_style style,
                       const json_t *object, const char *key)
{
    const json_t *stream = json_object_get(object, key);
    bool cut = member_is_true(stream, "truncated");
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_marked_bytes(&bytes, stream);
    AUTO_JSON json_t *text = text_json_n(buffer_text(&bytes), bytes.length, NULL);
    blocks_add(out, arena, style, cut ? arena_printf(arena, "%s (truncated)", key) : key,
               model_value_text(arena, text));
}

/* For an input or a file's contents at KEY, whose name says whether it is base64. */
static void add_bytes(struct text_blocks *out, struct arena *arena, const char *label, const json_t *object,
                      const char *key)
{
    const json_t *value = json_object_get(object, key);
    AUTO_BUFFER struct buffer bytes = {0};
    if (withhold_is_marker(value))
        buffer_printf(&bytes, "(withheld%s%s)", *member_text(value, "withheld") ? ", with the digest " : "",
                      member_text(value, "withheld"));
    else if (strstr(key, "base64"))
        text_decode_base64(&bytes, member_text(object, key));
    else
        buffer_add_text(&bytes, field(arena, object, key));
    AUTO_JSON json_t *text = text_json_n(buffer_text(&bytes), bytes.length, NULL);
    blocks_add(out, arena, STYLE_CODE, label, model_value_text(arena, text));
}

/* A line for each member of OBJECT but those in SHOWN, which ends with NULL. */
static void add_settings(struct text_blocks *out, struct arena *arena, json_t *object,
                         const char *const *shown)
{
    AUTO_JSON json_t *rest = json_copy(object);
    AUTO_BUFFER struct buffer lines = {0};
    const char *key;
    json_t *value;
    for (; *shown; shown++)
        json_object_del(rest, *shown);
    json_object_foreach (rest, key, value)
        buffer_printf(&lines, "%s: %s\n", key, model_value_text(arena, value));
    blocks_add(out, arena, STYLE_DETAIL, "settings", arena_copy(arena, buffer_text(&lines)));
}

static void add_parts(struct text_blocks *out, struct arena *arena, struct model_parts parts)
{
    for (const struct model_part *part = parts.items; part < parts.items + parts.count; part++) {
        if (part->kind == MODEL_TOOL_CALL)
            blocks_add(out, arena, STYLE_CODE, "tool call",
                       arena_printf(arena, "%s %s", part->name, part->text));
        else if (part->kind == MODEL_TOOL_RESULT)
            blocks_add(out, arena, STYLE_CODE, "tool result", *part->text ? part->text : "(empty)");
        else if (part->kind == MODEL_THINKING)
            blocks_add(out, arena, STYLE_DETAIL, "thinking", part->text);
        else if (part->kind == MODEL_ERROR)
            blocks_add(out, arena, STYLE_ALERT, "error", part->text);
        else
            blocks_add(out, arena, STYLE_PROSE, format_clip(arena, part->role, 16), part->text);
    }
}

static void add_unlisted(struct text_blocks *out, struct arena *arena, const char *label, uint64_t count)
{
    if (count)
        blocks_add(out, arena, STYLE_ALERT, label,
                   arena_printf(arena, "%" PRIu64 " more are not listed", count));
}

static void add_violations(struct text_blocks *out, struct arena *arena, const struct violations *log)
{
    for (size_t i = 0; i < log->count; i++) {
        const struct violation *violation = &log->items[i];
        const char *text = describe_violation_briefly(arena, violation);
        if (violation->count > 1)
            text = arena_printf(arena, "%s, %" PRIu64 " times", text, violation->count);
        blocks_add(out, arena, STYLE_ALERT, "violation",
                   arena_printf(arena, "%s\n%s", text, violation->hint));
    }
    add_unlisted(out, arena, "violation", log->dropped);
}

static void add_changes(struct text_blocks *out, struct arena *arena, const json_t *json)
{
    struct result_changes changes = result_changes_from_json(arena, json);
    AUTO_BUFFER struct buffer lines = {0};
    for (size_t i = 0; i < changes.files.count; i++) {
        buffer_printf(&lines, "%s ", changes.files.items[i].kind);
        text_add_printable(&lines, changes.files.items[i].path);
        buffer_add_text(&lines, "\n");
    }
    blocks_add(out, arena, STYLE_CODE, changes.state, arena_copy(arena, buffer_text(&lines)));
    /* A block of its own, so that it is still shown where a long list is cut. */
    add_unlisted(out, arena, "files", changes.omitted);
}

/* RECORD is a reply or a wait. */
static void add_call_result(struct text_blocks *out, struct arena *arena, const json_t *record)
{
    const json_t *json = json_object_get(record, "result");
    struct result result = result_from_json(arena, json);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        add_stream(out, arena, STYLE_CODE, json, output_names[i]);
    add_bytes(out, arena, "contents", json, "base64");
    add_field(out, arena, STYLE_CODE, json, "text");
    add_field(out, arena, STYLE_ALERT, json, "error");
    add_violations(out, arena, &result.violations);
    for (size_t i = 0; i < result.notices.count; i++)
        blocks_add(out, arena, STYLE_ALERT, "notice", result.notices.items[i].message);
    add_changes(out, arena, json_object_get(json, "files") ? json : result.changes);
    add_stream(out, arena, STYLE_DIFF, record, "diff");
}

const char *blocks_whole_title(struct arena *arena, const json_t *record)
{
    const json_t *request = json_object_get(record, "request");
    if (member_is(record, "type", "model"))
        return *model_request_model(request) ? model_request_model(request) : member_text(request, "path");
    if (member_is(record, "type", "ask"))
        return field(arena, request, "question");
    if (member_is(record, "type", "sleep"))
        return format_duration(arena, member_count(request, "duration_ms"));
    if (member_is(record, "type", "step"))
        return field(arena, request, "name");
    if (json_object_get(request, "argv"))
        return format_command(arena, json_object_get(request, "argv"));
    return arena_printf(arena, "%s %s", member_text(record, "method"), member_text(request, "path"));
}

const char *blocks_title(struct arena *arena, const json_t *request)
{
    return format_clip(arena, blocks_whole_title(arena, request), TITLE_MAX);
}

void blocks_of_request(struct text_blocks *out, struct arena *arena, const json_t *request)
{
    static const char *const in_parts[] = {"model",  "messages",     "input", "prompt",
                                           "system", "instructions", NULL};
    static const char *const in_title[] = {"argv",  "path",         "question", "duration_ms", "name",
                                           "stdin", "stdin_base64", "base64",   "old_base64",  NULL};
    json_t *params = json_object_get(request, "request");
    const char *title = blocks_whole_title(arena, request);
    if (format_clip(arena, title, TITLE_MAX) != title)
        blocks_add(out, arena, member_is(request, "type", "ask") ? STYLE_PROSE : STYLE_CODE, "in full",
                   title);
    if (member_is(request, "type", "model")) {
        add_settings(out, arena, json_object_get(params, "body"), in_parts);
        add_parts(out, arena, model_request_parts(arena, params));
        return;
    }
    add_settings(out, arena, params, in_title);
    add_bytes(out, arena, "stdin", params, "stdin");
    add_bytes(out, arena, "stdin", params, "stdin_base64");
    add_bytes(out, arena, "contents", params, "base64");
    add_bytes(out, arena, "in place of", params, "old_base64");
}

void blocks_of_reply(struct text_blocks *out, struct arena *arena, const json_t *request, const json_t *reply)
{
    const json_t *result = json_object_get(reply, "result");
    blocks_add(out, arena, STYLE_ALERT, "error", field(arena, json_object_get(reply, "error"), "message"));
    if (result && member_is(request, "type", "model"))
        add_parts(out, arena, model_reply_parts(arena, result));
    else
        add_call_result(out, arena, reply);
    add_field(out, arena, STYLE_PROSE, result, "answer");
    add_field(out, arena, STYLE_CODE, result, "value");
}

void blocks_of_wait(struct text_blocks *out, struct arena *arena, const json_t *wait)
{
    add_call_result(out, arena, wait);
    add_field(out, arena, STYLE_PROSE, wait, "question");
}

static const char *call_outcome(enum tone *tone, struct arena *arena, const json_t *json)
{
    struct result result = result_from_json(arena, json);
    /* A child run's result has only an exit status, and that of a method such as `commit` has none. */
    if (!*result_outcome_name(&result)) {
        if (!json_object_get(json, "exit_status")) {
            *tone = TONE_GOOD;
            return "done";
        }
        result.outcome = OUTCOME_EXITED;
        result.exit_code = result_status(&result);
    }
    *tone = result.outcome == OUTCOME_EXITED && result.exit_code == 0 ? TONE_GOOD : TONE_BAD;
    return describe_outcome_briefly(arena, &result);
}

const char *blocks_outcome(enum tone *tone, struct arena *arena, const json_t *request, const json_t *reply)
{
    const json_t *result = json_object_get(reply, "result");
    *tone = reply ? TONE_BAD : TONE_WAITING;
    if (!result)
        return reply ? "error" : "no reply";
    if (member_is(request, "type", "model") && member_count(result, "status") >= 300)
        return arena_printf(arena, "HTTP %" PRIu64, member_count(result, "status"));
    if (json_is_false(json_object_get(result, "approved")))
        return "rejected";
    if (member_is(request, "type", "tool") || member_is(request, "type", "child"))
        return call_outcome(tone, arena, result);
    *tone = TONE_GOOD;
    return json_object_get(result, "approved") ? "approved" : "done";
}
