/* Reads an earlier run's JSON report, and compares cases with it. */
#include "programs/test/report/baseline.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/result/describe.h"
#include "programs/test/report/escape.h"

enum {
    BASELINE_MAX_MIB = 64,
    SLOWER_FACTOR = 2,
    SLOWER_MARGIN_MS = 100,
    FIRST_EPHEMERAL_PORT = 32768,
    NEW_VIOLATIONS_NAMED = 10
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* PowerShell's redirection saves UTF-16. Sets errno. */
static int convert_utf16(struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return -1;
    size_t unread = text->length, room = 2 * text->length;
    AUTO_FREE char *converted = memory_alloc(room);
    char *from = text->data, *to = converted;
    size_t status = iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    text->length = 0;
    buffer_add(text, converted, (size_t)(to - converted));
    return status == (size_t)-1 ? -1 : 0;
}

static int read_document(json_t **out, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || buffer_read(&text, fd, (size_t)BASELINE_MAX_MIB << 20) < 0) {
        if (errno == EFBIG)
            return error_set(err, 0, "it is larger than %d MiB", BASELINE_MAX_MIB);
        return error_set(err, errno, "read it");
    }
    if (!text.length)
        return error_set(err, 0, "it is empty, as after a redirection to the same file");
    if ((starts_with(text.data, "\xff\xfe") || starts_with(text.data, "\xfe\xff")) &&
        convert_utf16(&text) < 0)
        return error_set(err, errno, "decode UTF-16");

    json_error_t problem;
    *out = text_parse_json_file(text.data, text.length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    /* The parser's own message would quote the file, which holds a tool's output. */
    return *out ? 0 : error_set(err, 0, "it is not JSON at line %d, column %d", problem.line, problem.column);
}

static json_t *identity_of(const json_t *record)
{
    return json_pack("{s:O?, s:O?, s:O?}", "suite", json_object_get(record, "suite"), "name",
                     json_object_get(record, "name"), "input", json_object_get(record, "input"));
}

/* The earlier records with the identity of RECORD. Two suites can have one name, so they match in order. */
static json_t *records_named_like(struct baseline *baseline, const json_t *record)
{
    AUTO_JSON json_t *identity = identity_of(record);
    AUTO_BUFFER struct buffer key = {0};
    text_add_json_line(&key, identity);
    if (!json_object_get(baseline->unmatched, key.data))
        json_object_set_new(baseline->unmatched, key.data, json_array());
    return json_object_get(baseline->unmatched, key.data);
}

static int index_cases(struct baseline *out, json_t *document, struct error *err)
{
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    json_t *cases = json_object_get(document, "cases"), *record;
    if (version > 1)
        return error_set(err, 0, "it has version %lld, from a newer tooljail", version);
    if (version != 1 || !json_is_array(cases))
        return error_set(err, 0, "it is not a report");
    out->unmatched = json_object();
    out->openings = json_incref(json_object_get(document, "openings"));
    size_t index;
    json_array_foreach (cases, index, record) {
        const char *suite, *name, *status;
        if (json_unpack(record, "{s:s, s:s, s:s}", "suite", &suite, "name", &name, "status", &status) < 0 ||
            strcmp(status, case_status_names[case_status_of(record)]) != 0)
            return error_set(err, 0, "case %zu lacks a suite, a name or a known status", index + 1);
        json_array_append(records_named_like(out, record), record);
    }
    return 0;
}

int baseline_load(struct baseline *out, const char *path, struct error *err)
{
    AUTO_JSON json_t *document = NULL;
    if (read_document(&document, path, err) == 0 && index_cases(out, document, err) == 0)
        return 0;
    baseline_free(out);
    error_prepend(err, "baseline %s", path);
    return error_advise(err, "make one with tooljail test --json");
}

/* A process id, or what mktemp and its like make. */
static bool name_varies(const char *name, size_t length)
{
    return (length && strspn(name, "0123456789") == length) ||
           (length >= strlen("tmpXXXXXX") && (starts_with(name, "tmp") || starts_with(name, ".tmp")));
}

/* Appends TARGET with a star for each part that differs from run to run. */
static void add_stable_target(struct buffer *out, const char *target)
{
    const char *port = strchr(target, '/') ? NULL : strrchr(target, ':');
    if (port && strtol(port + 1, NULL, 10) >= FIRST_EPHEMERAL_PORT) {
        buffer_printf(out, "%.*s:*", (int)(port - target), target);
        return;
    }
    for (const char *slash; (slash = strchr(target, '/'));) {
        buffer_add(out, target, (size_t)(slash + 1 - target));
        target = slash + 1;
        size_t length = strcspn(target, "/");
        if (name_varies(target, length)) {
            buffer_add_text(out, "*");
            target += length;
        }
    }
    buffer_add_text(out, target);
}

/* Adds the violation to the set SEEN, and returns whether it was missing. */
static bool is_first(json_t *seen, const struct violation *violation, bool with_target)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer key = {0};
    buffer_printf(&key, "%s %s ", violation->boundary, violation->op);
    if (with_target)
        add_stable_target(&key, escape_text(&arena, violation->target));
    bool missing = !json_object_get(seen, key.data);
    json_object_set_new(seen, key.data, json_true());
    return missing;
}

static void add_regression(json_t *regressions, const json_t *record, const char *kind, json_t *detail)
{
    json_t *regression = json_pack("{s:s}", "kind", kind);
    json_object_update_new(regression, identity_of(record));
    json_object_set_new(regression, "detail", detail);
    json_array_append_new(regressions, regression);
}

static void compare_violations(struct case_result *item, const json_t *earlier_result)
{
    AUTO_ARENA struct arena arena = {0};
    struct violations earlier = result_from_json(&arena, earlier_result).violations;
    struct violations now = result_from_json(&arena, json_object_get(item->record, "result")).violations;
    /* A list from which entries were dropped still has every kind, but not every target. */
    bool with_target = !earlier.dropped;
    AUTO_JSON json_t *seen = json_object();
    size_t found = 0;
    for (size_t i = 0; i < earlier.count; i++)
        is_first(seen, &earlier.items[i], with_target);
    for (size_t i = 0; i < now.count; i++)
        if (is_first(seen, &now.items[i], with_target) && found++ < NEW_VIOLATIONS_NAMED)
            add_regression(
                item->regressions, item->record, "newly_violating",
                json_string(escape_text(&arena, describe_violation_briefly(&arena, &now.items[i]))));
    item->newly_violating = found > 0;
}

static void compare_status(struct case_result *item, const json_t *earlier)
{
    static const char *const kinds[CASE_STATUSES] = {
        [CASE_FAILED] = "newly_failing",
        [CASE_SKIPPED] = "newly_skipped",
        [CASE_OPEN] = "newly_open",
    };
    bool same = earlier && case_status_of(earlier) == item->status;
    item->known_open = same && item->status == CASE_OPEN;
    if (!same && kinds[item->status])
        add_regression(
            item->regressions, item->record, kinds[item->status],
            json_sprintf("%s in the baseline", earlier ? case_status_names[case_status_of(earlier)] : "not"));
}

void baseline_compare(struct baseline *baseline, struct case_result *item)
{
    if (!baseline->unmatched)
        return;
    json_t *records = records_named_like(baseline, item->record);
    AUTO_JSON json_t *earlier = json_incref(json_array_get(records, 0));
    json_array_remove(records, 0);
    compare_status(item, earlier);

    const json_t *earlier_result = json_object_get(earlier, "result");
    if (!json_is_object(earlier_result) || case_status_of(earlier) == CASE_SKIPPED ||
        item->status == CASE_SKIPPED)
        return;
    compare_violations(item, earlier_result);
    double before = json_number_value(json_object_get(earlier, "wall_ms"));
    double now = json_number_value(json_object_get(item->record, "wall_ms"));
    if (now > SLOWER_FACTOR * before && now > before + SLOWER_MARGIN_MS)
        add_regression(item->regressions, item->record, "slower",
                       json_sprintf("%.0f ms, from %.0f ms", now, before));
}

static bool had_opening(const struct baseline *baseline, const json_t *opening)
{
    for (size_t i = 0; i < json_array_size(baseline->openings); i++)
        if (json_equal(json_array_get(baseline->openings, i), opening))
            return true;
    return false;
}

void baseline_add_openings(const struct baseline *baseline, const json_t *openings, json_t *regressions)
{
    json_t *opening;
    size_t index;
    json_array_foreach (openings, index, opening) {
        if (!json_is_array(baseline->openings) || had_opening(baseline, opening))
            continue;
        AUTO_JSON json_t *place =
            json_pack("{ss sO}", "suite", "policy", "name", json_object_get(opening, "key"));
        add_regression(regressions, place, "new_opening",
                       json_sprintf("%s %s", member_text(opening, "change"), member_text(opening, "value")));
    }
}

void baseline_add_gone(const struct baseline *baseline, json_t *regressions)
{
    const char *key;
    json_t *records, *earlier;
    size_t index;
    json_object_foreach (baseline->unmatched, key, records)
        json_array_foreach (records, index, earlier)
            add_regression(regressions, earlier, "gone",
                           json_sprintf("%s in the baseline", case_status_names[case_status_of(earlier)]));
}

void baseline_free(struct baseline *baseline)
{
    json_decref(baseline->unmatched);
    json_decref(baseline->openings);
    *baseline = (struct baseline){0};
}
