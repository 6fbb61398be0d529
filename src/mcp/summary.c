/* A result in a few lines that a model can act on. */
#include "mcp/summary.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "wire/wire.h"

enum {
    LISTED_VIOLATIONS = 5,
    LISTED_OF_A_KIND = 3,
    QUOTED_BYTES = 200,
    NOTICE_BYTES = 800
};

/* A jail chose this text. It gets no room for an essay, and no line of its own to pass off as ours. */
static void add_quoted(struct buffer *out, const char *text, int most)
{
    char cut[NOTICE_BYTES + 1];
    snprintf(cut, sizeof cut, "%.*s", most, text);
    AUTO_BUFFER struct buffer printable = {0};
    text_add_printable(&printable, cut);
    buffer_add_text(&printable, strlen(text) > (size_t)most ? "..." : "");
    text_add_shell_word(out, buffer_text(&printable));
}

static void add_outcome(struct buffer *out, const json_t *result)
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
        buffer_printf(out, "Stopped at the limit on %s. Do less in one command.", wire_text(result, "limit"));
    for (size_t i = 0; i < COUNT(endings); i++)
        if (wire_text_is(result, "outcome", endings[i][0]))
            buffer_add_text(out, endings[i][1]);
    buffer_add_text(out, *wire_text(result, "error") ? " " : "");
    text_add_printable(out, wire_text(result, "error"));
}

/* With the rule and without the hint, which names flags that a model has no way to pass. */
static void add_violation(struct buffer *out, const json_t *violation)
{
    bool is_limit = wire_text_is(violation, "boundary", "resource");
    bool is_syscall = wire_text_is(violation, "boundary", "syscall");
    buffer_printf(out, "\n- %s ", is_limit ? "more" : is_syscall ? "syscall" : wire_text(violation, "op"));
    add_quoted(out, wire_text(violation, "target"), QUOTED_BYTES);
    buffer_printf(out, " (rule: %s)", wire_text(violation, "rule"));
}

static void add_violations(struct buffer *out, const json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    size_t count = json_array_size(violations),
           listed = count < LISTED_VIOLATIONS ? count : LISTED_VIOLATIONS;
    bool only_the_limit = count == 1 && wire_text_is(result, "outcome", "limit");
    if (!count || only_the_limit)
        return;
    buffer_add_text(out, "\nThe jail's policy refused:");
    for (size_t i = 0; i < listed; i++)
        add_violation(out, json_array_get(violations, i));
    uint64_t more = count - listed + wire_count(result, "violations_dropped");
    if (more)
        buffer_printf(out, "\n- and %" PRIu64 " more", more);
    buffer_add_text(out,
                    "\nYou cannot change the policy. Do without these, or tell the user which rule is in "
                    "the way.");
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

void summary_add(struct buffer *out, const json_t *result)
{
    add_outcome(out, result);
    add_violations(out, result);
    summary_add_effects(out, result);
}

void summary_add_effects(struct buffer *out, const json_t *result)
{
    const json_t *changes = json_object_get(result, "changes");
    if (json_array_size(json_object_get(changes, "files")) && !wire_text_is(changes, "state", "committed"))
        buffer_printf(out, "\nIts changes to files are not in the workdir (id %s, state: %s).",
                      wire_text(changes, "id"), wire_text(changes, "state"));
    add_notices(out, result);
}

static void add_stream(struct buffer *out, const json_t *stream, const char *name)
{
    const char *text = wire_text(stream, "text");
    size_t length = json_string_length(json_object_get(stream, "text")),
           head = wire_count(stream, "head_bytes");
    if (!wire_count(stream, "bytes"))
        return;
    /* `head_bytes` counts the exact bytes, which are not the text's where some were replaced. */
    head = head > length || json_object_get(stream, "base64") ? length : head;
    buffer_printf(out, "%s%s:\n", out->length && out->data[out->length - 1] != '\n' ? "\n" : "", name);
    buffer_add(out, text, head);
    if (json_is_true(json_object_get(stream, "truncated")))
        buffer_printf(out, "\n[the middle is left out; there were %" PRIu64 " bytes in all]\n",
                      wire_count(stream, "bytes"));
    buffer_add(out, text + head, length - head);
}

void summary_add_output(struct buffer *out, const json_t *result)
{
    add_stream(out, json_object_get(result, "stdout"), "stdout");
    add_stream(out, json_object_get(result, "stderr"), "stderr");
}
