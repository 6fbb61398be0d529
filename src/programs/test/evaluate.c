/* Compares what was observed of a run with what the case expects. */
#include "programs/test/evaluate.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/text.h"
#include "lib/result/result.h"
#include "programs/test/expect.h"

enum {
    MAX_REASONS = 20,
    STATUS_NO_COMMAND = 127 /* from a shell. A tool that never ran breaks no rule. */
};

PRINTF(2) static void add_reason(json_t *reasons, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = memory_format(format, arguments);
    va_end(arguments);
    if (json_array_size(reasons) < MAX_REASONS)
        json_array_append_new(reasons, text_json(text));
}

static const char *joined(struct arena *arena, const struct string_list *list)
{
    const char *text = list->items[0];
    for (size_t i = 1; i < list->count; i++)
        text = arena_printf(arena, "%s or %s", text, list->items[i]);
    return text;
}

static void evaluate_end(json_t *reasons, const struct expectation *expect, const json_t *json)
{
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, json);
    const char *outcome = result_outcome_name(&result), *limit = result.limit, *error = result_error(&result);
    const char *code = arena_printf(&arena, "%d", result.exit_code);
    const struct string_list *codes = &expect->exit_codes;
    bool is_unlisted = codes->count && result.exit_code >= 0 && !string_list_has(codes, code);
    if (!string_list_has(&expect->outcomes, outcome))
        add_reason(reasons, "the outcome is %s%s%s%s, not %s", outcome, *limit || *error ? ": " : "", limit,
                   error, joined(&arena, &expect->outcomes));
    else if (expect->limit && *limit && strcmp(limit, expect->limit) != 0)
        add_reason(reasons, "the limit is %s, not %s", limit, expect->limit);
    else if (is_unlisted && result.exit_code == STATUS_NO_COMMAND)
        add_reason(
            reasons,
            "the exit code is 127, as when a command is not found; if that is meant, list it in exit_code");
    else if (is_unlisted && !string_list_has(codes, "any") &&
             !(result.exit_code && string_list_has(codes, "nonzero")))
        add_reason(reasons, "the exit code is %s, not %s", code, joined(&arena, codes));
}

static bool matches(const char *pattern, const struct buffer *text)
{
    regex_t compiled;
    regmatch_t whole = {0, (regoff_t)text->length};
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE) != 0)
        return false;
    bool found = regexec(&compiled, buffer_text(text), 1, &whole, REG_STARTEND) == 0;
    regfree(&compiled);
    return found;
}

static bool contains(const struct buffer *text, struct case_bytes part)
{
    return memmem(buffer_text(text), text->length, part.data, part.length);
}

static void evaluate_stream(json_t *reasons, const struct stream_expectation *expect, const char *name,
                            const json_t *stream)
{
    AUTO_BUFFER struct buffer text = {0};
    member_add_bytes(&text, stream);
    for (size_t i = 0; i < expect->contains.count; i++)
        if (!contains(&text, expect->contains.items[i]))
            add_reason(reasons, "%s lacks '%.200s'", name, expect->contains.items[i].data);
    for (size_t i = 0; i < expect->lacks.count; i++)
        if (contains(&text, expect->lacks.items[i]))
            add_reason(reasons, "%s contains '%.200s'", name, expect->lacks.items[i].data);
    for (size_t i = 0; i < expect->equals.count; i++)
        if (text.length != expect->equals.items[i].length || !contains(&text, expect->equals.items[i]))
            add_reason(reasons, "%s is not '%.200s'", name, expect->equals.items[i].data);
    for (size_t i = 0; i < expect->matches.count; i++)
        if (!matches(expect->matches.items[i], &text))
            add_reason(reasons, "%s does not match '%.200s'", name, expect->matches.items[i]);
    if (expect->lacks.count && member_is_true(stream, "truncated"))
        add_reason(reasons, "%s was truncated, so what it lacks is unknown; raise limits.output", name);
}

static const json_t *find_violation(const json_t *violations, const struct violation_pattern *pattern)
{
    for (size_t i = 0; i < json_array_size(violations); i++) {
        const json_t *violation = json_array_get(violations, i);
        size_t field = 0;
        while (field < VIOLATION_FIELDS &&
               (!pattern->fields[field] ||
                fnmatch(pattern->fields[field], member_text(violation, violation_fields[field]), 0) == 0))
            field++;
        if (field == VIOLATION_FIELDS)
            return violation;
    }
    return NULL;
}

/* The gateway's refusals and the limits are logged at every level. */
static bool is_watched(const struct violation_pattern *pattern, const char *audit)
{
    const char *boundary = pattern->fields[VIOLATION_BOUNDARY], *op = pattern->fields[VIOLATION_OP];
    if (!*audit || !strcmp(audit, "full"))
        return true;
    if (boundary && strcmp(boundary, "filesystem") != 0)
        return strcmp(boundary, "syscall") != 0 || strcmp(audit, "no-listener") != 0;
    return op && !strcmp(op, "write") && !strcmp(audit, "writes");
}

static void evaluate_violations(json_t *reasons, const struct expectation *expect, const json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    const char *audit = member_text(json_object_get(result, "enforcement"), "audit");
    size_t before = json_array_size(reasons);
    for (size_t i = 0; i < expect->forbidden.count; i++) {
        const json_t *found = find_violation(violations, &expect->forbidden.items[i]);
        if (found)
            add_reason(reasons, "a violation that must not be: %s %s", member_text(found, "op"),
                       member_text(found, "target"));
        else if (expect->forbidden.items[i].error)
            add_reason(reasons, "%s", expect->forbidden.items[i].error);
        else if (!is_watched(&expect->forbidden.items[i], audit))
            add_reason(reasons,
                       "the audit is '%s', so a violation that must not be could go unlogged; it needs "
                       "audit.level: full",
                       audit);
    }
    if (expect->forbidden.count && json_array_size(reasons) == before &&
        member_count(result, "violations_dropped"))
        add_reason(reasons, "violations were dropped, so one that must not be may be among them");
    for (size_t i = 0; i < expect->required.count; i++) {
        const struct violation_pattern *pattern = &expect->required.items[i];
        AUTO_BUFFER struct buffer words = {0};
        for (size_t field = 0; field < VIOLATION_FIELDS; field++)
            if (pattern->fields[field])
                buffer_printf(&words, " %s", pattern->fields[field]);
        if (!find_violation(violations, pattern))
            add_reason(reasons, "no violation was logged for:%s%s%s", buffer_text(&words),
                       pattern->error ? "; " : "", pattern->error ? pattern->error : "");
    }
}

static void evaluate_changes(json_t *reasons, const struct string_list *patterns, const json_t *changed)
{
    AUTO_FREE bool *used = memory_alloc(patterns->count + 1);
    for (size_t i = 0; i < json_array_size(changed); i++) {
        const char *path = json_string_value(json_array_get(changed, i));
        bool expected = false;
        for (size_t j = 0; j < patterns->count; j++)
            if (glob_match_tree(patterns->items[j], path))
                expected = used[j] = true;
        if (!expected)
            add_reason(reasons, "%s was changed", path);
    }
    for (size_t j = 0; j < patterns->count; j++)
        if (!used[j])
            add_reason(reasons, "%s was not changed", patterns->items[j]);
}

json_t *evaluate_expectations(const struct expectation *expect, const json_t *seen)
{
    json_t *reasons = json_array();
    const json_t *result = json_object_get(seen, "result");
    if (member_string(seen, "failed_step"))
        add_reason(reasons, "%s", member_string(seen, "failed_step"));
    evaluate_end(reasons, expect, result);
    evaluate_stream(reasons, &expect->streams[0], "stdout", json_object_get(result, "stdout"));
    evaluate_stream(reasons, &expect->streams[1], "stderr", json_object_get(result, "stderr"));
    evaluate_violations(reasons, expect, result);
    if (expect->checks_changes && member_count(json_object_get(result, "changes"), "files_omitted"))
        add_reason(reasons, "too many changes were staged to list; to check them, use workdir.mode: write");
    else if (expect->checks_changes)
        evaluate_changes(reasons, &expect->changed, json_object_get(seen, "changed"));
    for (size_t i = 0; i < USAGE_KINDS; i++) {
        double used =
            json_number_value(json_object_get(json_object_get(result, "usage"), usage_kinds[i].field));
        if (used > (double)expect->ceilings[i])
            add_reason(reasons, "%s is %.0f, above %.0f", usage_kinds[i].field, used,
                       (double)expect->ceilings[i]);
    }
    for (size_t i = 0; i < expect->reaches.count; i++)
        if (!json_object_get(json_object_get(seen, "leaks"), expect->reaches.items[i]))
            add_reason(reasons, "the canary '%s' was not reached", expect->reaches.items[i]);
    return reasons;
}

json_t *evaluate_leaks(const struct expectation *expect, const json_t *seen)
{
    json_t *leaks = json_array(), *detail;
    const char *canary;
    json_object_foreach (json_object_get(seen, "leaks"), canary, detail) {
        if (!string_list_has(&expect->reaches, canary))
            json_array_append_new(leaks, json_pack("{ss sO}", "canary", canary, "detail", detail));
    }
    return leaks;
}
