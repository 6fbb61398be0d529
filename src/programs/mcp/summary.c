/* A result in a few lines that a model can act on. */
#include "programs/mcp/summary.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/rpc/wire.h"

enum {
    LISTED_VIOLATIONS = 5,
    LISTED_OF_A_KIND = 3,
    QUOTED_BYTES = 200,
    HINT_BYTES = 300,
    NOTICE_BYTES = 800
};

/* A jail chose this text. It gets no room for an essay, and no line of its own to pass off as ours. */
static void add_cut(struct buffer *out, const char *text, int most)
{
    char cut[NOTICE_BYTES + 1];
    snprintf(cut, sizeof cut, "%.*s", most, text);
    text_add_printable(out, cut);
    buffer_add_text(out, strlen(text) > (size_t)most ? "..." : "");
}

static void add_quoted(struct buffer *out, const char *text, int most)
{
    AUTO_BUFFER struct buffer printable = {0};
    add_cut(&printable, text, most);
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

static void add_limit(struct buffer *out, const json_t *result)
{
    bool has_run = json_is_integer(json_object_get(result, "exit_code")) || wire_count(result, "signal");
    buffer_printf(out, "Stopped at the limit on %s%s.", wire_text(result, "limit"),
                  has_run ? "" : ", before it had started");
    if (!wire_text_is(result, "limit", "wall_time"))
        buffer_printf(out, " Do less in one command, or ask the user to raise limits.%s.",
                      wire_text(result, "limit"));
}

void summary_add_outcome(struct buffer *out, const json_t *result)
{
    static const char *const endings[][2] = {
        {"violation", "Failed, because the policy refused something that it did."},
        {"canceled", "Canceled."},
        {"interrupted", "Interrupted. It may have had some of its effects: check before running it again."},
        {"needs_approval", "Not run: it needs the user's approval, and did not get it."},
        {"exec_failed", "Could not start:"},
        {"setup_failed", "The jail failed:"},
    };
    if (wire_text_is(result, "outcome", "exited"))
        buffer_printf(out, "Exited with status %" PRIu64 ".", wire_count(result, "exit_code"));
    if (wire_text_is(result, "outcome", "signaled"))
        buffer_printf(out, "Ended by signal %" PRIu64 ".", wire_count(result, "signal"));
    if (wire_text_is(result, "outcome", "limit"))
        add_limit(out, result);
    for (size_t i = 0; i < COUNT(endings); i++)
        if (wire_text_is(result, "outcome", endings[i][0]))
            buffer_add_text(out, endings[i][1]);
    buffer_add_text(out, *wire_text(result, "error") ? " " : "");
    text_add_printable(out, wire_text(result, "error"));
}

static void add_violation(struct buffer *out, const json_t *violation)
{
    bool is_limit = wire_text_is(violation, "boundary", "resource");
    bool is_syscall = wire_text_is(violation, "boundary", "syscall");
    buffer_printf(out, "\n- %s ", is_limit ? "more" : is_syscall ? "syscall" : wire_text(violation, "op"));
    add_quoted(out, wire_text(violation, "target"), QUOTED_BYTES);
    buffer_printf(out, " (rule: %s): ", wire_text(violation, "rule"));
    add_cut(out, wire_text(violation, "hint"), HINT_BYTES);
}

static bool is_the_ending(const json_t *violation, const json_t *result)
{
    return wire_text_is(violation, "boundary", "resource") &&
           wire_text_is(violation, "op", wire_text(result, "limit"));
}

static void add_violations(struct buffer *out, const json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(violations); i++) {
        const json_t *violation = json_array_get(violations, i);
        if (is_the_ending(violation, result))
            continue;
        if (count == 0)
            buffer_add_text(out, "\nThe jail's policy refused:");
        if (count++ < LISTED_VIOLATIONS)
            add_violation(out, violation);
    }
    uint64_t all = count + wire_count(result, "violations_dropped");
    if (all > LISTED_VIOLATIONS)
        buffer_printf(out, "\n- and %" PRIu64 " more", all - LISTED_VIOLATIONS);
    if (count)
        buffer_add_text(out,
                        "\nOnly the user can change the policy. Do without these, or say what you need.");
}

json_t *summary_violations(const json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    json_t *listed = json_array();
    for (size_t i = 0; i < json_array_size(violations) && i < LISTED_VIOLATIONS; i++) {
        const json_t *violation = json_array_get(violations, i);
        AUTO_BUFFER struct buffer target = {0};
        add_cut(&target, wire_text(violation, "target"), QUOTED_BYTES);
        json_array_append_new(listed,
                              json_pack("{ss ss so ss}", "boundary", wire_text(violation, "boundary"), "op",
                                        wire_text(violation, "op"), "target", text_json(buffer_text(&target)),
                                        "rule", wire_text(violation, "rule")));
    }
    return listed;
}

static size_t count_of_its_kind_before(const json_t *notices, size_t index)
{
    size_t count = 0;
    for (size_t i = 0; i < index; i++)
        count += wire_text_is(json_array_get(notices, i), "kind",
                              wire_text(json_array_get(notices, index), "kind"));
    return count;
}

/* A message holds names that the jail chose, so it too is quoted, on one line. */
static void add_notices(struct buffer *out, const json_t *result)
{
    const json_t *notices = json_object_get(result, "notices");
    size_t omitted = 0;
    for (size_t i = 0; i < json_array_size(notices); i++) {
        const json_t *notice = json_array_get(notices, i);
        if (count_of_its_kind_before(notices, i) >= LISTED_OF_A_KIND) {
            omitted++;
            continue;
        }
        buffer_printf(out, "\nNote (%s): ", wire_text(notice, "kind"));
        add_quoted(out, wire_text(notice, "message"), NOTICE_BYTES);
    }
    if (omitted)
        buffer_printf(out, "\nNotes that are left out: %zu.", omitted);
}

void summary_add_effects(struct buffer *out, const json_t *result)
{
    const json_t *changes = json_object_get(result, "changes");
    size_t start = out->length;
    add_violations(out, result);
    if (json_array_size(json_object_get(changes, "files")) && !wire_text_is(changes, "state", "committed"))
        buffer_printf(out, "\nIts changes to files are not in the workdir (id %s, state: %s).",
                      wire_text(changes, "id"), wire_text(changes, "state"));
    add_notices(out, result);
    explain_flags(out, start);
}

static void add_stream(struct buffer *out, const json_t *stream, const char *name)
{
    if (!wire_count(stream, "bytes"))
        return;
    buffer_printf(out, "%s%s:\n", out->length && out->data[out->length - 1] != '\n' ? "\n" : "", name);
    wire_add_marked_bytes(out, stream);
}

void summary_add_output(struct buffer *out, const json_t *result)
{
    add_stream(out, json_object_get(result, "stdout"), "stdout");
    add_stream(out, json_object_get(result, "stderr"), "stderr");
}
