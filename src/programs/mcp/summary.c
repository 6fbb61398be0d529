/* A result in a few lines that a model can act on. */
#include "programs/mcp/summary.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/member.h"
#include "lib/result/describe.h"

enum {
    LISTED_VIOLATIONS = 5,
    LISTED_OF_A_KIND = 3,
    QUOTED_BYTES = 200,
    HINT_BYTES = 300,
    NOTICE_BYTES = 800
};

/* The jail chose TEXT, so it could be a prompt injection. It is cut short, and cannot start a new line. */
static void add_truncated(struct buffer *out, const char *text, int limit)
{
    char cut[NOTICE_BYTES + 1];
    snprintf(cut, sizeof cut, "%.*s", limit, text);
    text_add_printable(out, cut);
    buffer_add_text(out, strlen(text) > (size_t)limit ? "..." : "");
}

static void add_quoted(struct buffer *out, const char *text, int limit)
{
    AUTO_BUFFER struct buffer printable = {0};
    add_truncated(&printable, text, limit);
    text_add_shell_word(out, buffer_text(&printable));
}

/* Hints and notices are worded for `tooljail run`, whose flags this server does not take. */
static void explain_flags(struct buffer *out, size_t start)
{
    static const char *const keys[][2] = {
        {"--read", "filesystem.read"},    {"--write", "filesystem.write"}, {"--allow-net", "network.allow"},
        {"--publish", "network.publish"}, {"--env", "env.pass"},           {"--home", "home"},
        {"--mode", "workdir.mode"},       {"--memory", "limits.memory"},   {"--timeout", "limits.wall_time"},
    };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (strstr(buffer_text(out) + start, keys[i][0]))
            buffer_printf(out, "\nFor this server, %s is %s in the policy.", keys[i][0], keys[i][1]);
}

void summary_add_outcome(struct buffer *out, const json_t *json)
{
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, json);
    text_add_printable(out, describe_outcome(&arena, &result));
}

static void add_violation(struct buffer *out, const struct violation *violation)
{
    buffer_printf(out, "\n- %s ", violation_is_limit(violation) ? "more" : describe_action(violation));
    add_quoted(out, violation->target, QUOTED_BYTES);
    buffer_printf(out, " (rule: %s): ", violation->rule);
    add_truncated(out, violation->hint, HINT_BYTES);
}

static void add_violations(struct buffer *out, const struct result *result)
{
    size_t count = 0;
    for (size_t i = 0; i < result->violations.count; i++) {
        const struct violation *violation = &result->violations.items[i];
        /* The outcome names the limit that ended the call. */
        if (violation_is_limit(violation) && strcmp(violation->op, result->limit) == 0)
            continue;
        if (count == 0)
            buffer_add_text(out, "\nThe jail's policy refused:");
        if (count++ < LISTED_VIOLATIONS)
            add_violation(out, violation);
    }
    uint64_t all = count + result->violations.dropped;
    if (all > LISTED_VIOLATIONS)
        buffer_printf(out, "\n- and %" PRIu64 " more", all - LISTED_VIOLATIONS);
    if (count)
        buffer_add_text(out,
                        "\nOnly the user can change the policy. Do without these, or say what you need.");
}

json_t *summary_violations(const json_t *json)
{
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, json);
    json_t *listed = json_array();
    for (size_t i = 0; i < result.violations.count && i < LISTED_VIOLATIONS; i++) {
        const struct violation *violation = &result.violations.items[i];
        AUTO_BUFFER struct buffer target = {0};
        add_truncated(&target, violation->target, QUOTED_BYTES);
        json_array_append_new(listed,
                              json_pack("{ss ss so ss}", "boundary", violation->boundary, "op", violation->op,
                                        "target", text_json(buffer_text(&target)), "rule", violation->rule));
    }
    return listed;
}

/* A message holds names that the jail chose, so it too is quoted, on one line. */
static void add_notices(struct buffer *out, const struct notices *notices)
{
    size_t omitted = 0;
    for (size_t i = 0; i < notices->count; i++) {
        size_t earlier_of_kind = 0;
        for (size_t j = 0; j < i; j++)
            earlier_of_kind += strcmp(notices->items[j].kind, notices->items[i].kind) == 0;
        if (earlier_of_kind >= LISTED_OF_A_KIND) {
            omitted++;
            continue;
        }
        buffer_printf(out, "\nNote (%s): ", notices->items[i].kind);
        add_quoted(out, notices->items[i].message, NOTICE_BYTES);
    }
    if (omitted)
        buffer_printf(out, "\nNotes that are left out: %zu.", omitted);
}

void summary_add_effects(struct buffer *out, const json_t *json)
{
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, json);
    struct result_changes changes = result_changes_from_json(&arena, result.changes);
    size_t start = out->length;
    add_violations(out, &result);
    if (changes.files.count && strcmp(changes.state, "committed") != 0)
        buffer_printf(out, "\nIts changes to files are not in the workdir (id %s, state: %s).", changes.id,
                      changes.state);
    add_notices(out, &result.notices);
    explain_flags(out, start);
}

void summary_add_output(struct buffer *out, const json_t *json)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const json_t *stream = json_object_get(json, output_names[i]);
        if (!member_count(stream, "bytes"))
            continue;
        buffer_printf(out, "%s%s:\n", out->length && out->data[out->length - 1] != '\n' ? "\n" : "",
                      output_names[i]);
        member_add_marked_bytes(out, stream);
    }
}
