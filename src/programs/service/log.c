/* tooljail log: lists the calls in the service's store. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/db/withhold.h"
#include "lib/policy/quantity.h"
#include "lib/result/result.h"
#include "programs/service/call_store.h"
#include "programs/service/catalog.h"
#include "programs/service/commands.h"
#include "sandbox/plan/caller.h"

struct log_options {
    const char *state, *since, *until, *policy, *outcome, *boundary, *id, *key, *last;
    struct string_list labels;
    bool json;
};
#define OPTIONS_STRUCT struct log_options

/* clang-format off */
static const struct option_row rows[] = {
    {"--state", 0, "DIR", FIELD(OPTION_TEXT, state), "the service's (default: $XDG_STATE_HOME/tooljail)"},
    {"--since", 0, "TIME", FIELD(OPTION_TEXT, since), "started then or later: 2h (ago), 2026-01-05 or 2026-01-05T09:30:00Z"},
    {"--until", 0, "TIME", FIELD(OPTION_TEXT, until), "started before then"},
    {"--policy", 'p', "NAME", FIELD(OPTION_TEXT, policy), "under this policy"},
    {"--outcome", 0, "OUTCOME", FIELD(OPTION_TEXT, outcome), "with this outcome, as in limit"},
    {"--boundary", 0, "BOUNDARY", FIELD(OPTION_TEXT, boundary), "with a violation of this boundary, as in network"},
    {"--label", 0, "NAME[=VALUE]", FIELD(OPTION_LIST, labels), "with this label; repeat to need several"},
    {"--id", 0, "ID", FIELD(OPTION_TEXT, id), "with this id"},
    {"--key", 0, "KEY", FIELD(OPTION_TEXT, key), "with this key"},
    {"--last", 'n', "N", FIELD(OPTION_TEXT, last), "only the latest N of them"},
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print each call's whole record, as a JSON line"},
    HELP_ROW,
};

static const struct command_syntax syntax = {
    "tooljail", "log [FILTERS] [--json]",
    "Lists the calls that the service has run, oldest first.", rows};

/* A filter that was not given is NULL. */
static const char query[] =
    "SELECT id FROM calls"
    "  WHERE (:since IS NULL OR time_ms >= :since) AND (:until IS NULL OR time_ms < :until)"
    "  AND (:policy IS NULL OR policy = :policy) AND (:outcome IS NULL OR outcome = :outcome)"
    "  AND (:id IS NULL OR id = :id) AND (:key IS NULL OR key = :key)"
    "  AND (:boundary IS NULL OR EXISTS (SELECT 1 FROM json_each(result, '$.violations')"
    "    WHERE json_extract(value, '$.boundary') = :boundary) OR EXISTS (SELECT 1 FROM events"
    "    WHERE call = calls.id AND type = 'violation' AND json_extract(event, '$.boundary') = :boundary))"
    "  AND NOT EXISTS (SELECT 1 FROM json_each(:labels) AS wanted WHERE NOT EXISTS ("
    "    SELECT 1 FROM json_each(labels) AS label WHERE label.key = json_extract(wanted.value, '$[0]')"
    "    AND label.value = coalesce(json_extract(wanted.value, '$[1]'), label.value)))"
    "  ORDER BY seq DESC LIMIT coalesce(:last, -1)";
static const char record[] =
    "SELECT id, time_ms, uid, method, key, attempt, state, labels, request, policy, policy_sha256,"
    "  document AS effective_policy, result FROM calls LEFT JOIN policies ON sha256 = policy_sha256 "
    "WHERE id = :id";
/* Those that no result has: the late ones, or a running call's. */
static const char findings[] =
    "SELECT count(*) FILTER (WHERE type = 'violation') AS violations,"
    "  count(*) FILTER (WHERE type = 'notice') AS notices FROM events WHERE call = :id";
/* clang-format on */

#define ROW_FORMAT "%-26s  %-24s  %-12s  %-14s  %10s  %-7s  "

/* TEXT is a time in UTC, or a duration before now. */
static int add_time(json_t *filters, const char *name, const char *text, struct error *err)
{
    static const char *const formats[] = {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d"};
    if (!text)
        return 0;
    for (size_t i = 0; i < COUNT(formats); i++) {
        struct tm moment = {0};
        const char *rest = strptime(text, formats[i], &moment);
        if (rest && !*rest)
            return json_object_set_new(filters, name, json_integer(timegm(&moment) * 1000LL));
    }
    uint64_t ago;
    if (quantity_parse_duration(&ago, text, err) < 0)
        return error_set(err, 0, "--%s: '%s' is not a time; write 2h, 2026-01-05 or 2026-01-05T09:30:00Z",
                         name, text);
    return json_object_set_new(filters, name, json_integer((json_int_t)clock_unix_ms() - (json_int_t)ago));
}

/* A misspelt filter would match nothing, and so pass for a clean record. */
static int check_choice(const char *flag, const char *given, const char *const *choices, struct error *err)
{
    AUTO_BUFFER struct buffer list = {0};
    for (; *choices; choices++) {
        if (!given || strcmp(given, *choices) == 0)
            return 0;
        buffer_printf(&list, " %s", *choices);
    }
    return error_set(err, 0, "%s: '%s' is not one of:%s", flag, given, buffer_text(&list));
}

static int read_filters(json_t *filters, const struct log_options *settings, struct error *err)
{
    uint64_t last;
    if (add_time(filters, "since", settings->since, err) < 0 ||
        add_time(filters, "until", settings->until, err) < 0 ||
        check_choice("--boundary", settings->boundary, boundary_names, err) < 0 ||
        check_choice("--outcome", settings->outcome, &outcome_names[OUTCOME_EXITED], err) < 0)
        return -1;
    if (settings->last && quantity_parse_count(&last, settings->last, err) < 0)
        return error_context(err, "--last");
    json_t *labels = json_array();
    for (size_t i = 0; i < settings->labels.count; i++) {
        const char *label = settings->labels.items[i], *equals = strchrnul(label, '=');
        json_array_append_new(labels, json_pack("[oo]", text_json_n(label, (size_t)(equals - label), NULL),
                                                text_json(*equals ? equals + 1 : NULL)));
    }
    json_object_update_new(
        filters, json_pack("{so so so so so so so?}", "policy", text_json(settings->policy), "outcome",
                           text_json(settings->outcome), "boundary", text_json(settings->boundary), "id",
                           text_json(settings->id), "key", text_json(settings->key), "labels", labels, "last",
                           settings->last ? json_integer((json_int_t)last) : NULL));
    return 0;
}

static int print_record(struct call_store *call_store, json_t *call, struct error *err)
{
    AUTO_JSON json_t *events = db_rows(
        &call_store->db, "SELECT event FROM events WHERE call = :id ORDER BY rowid", json_incref(call), err);
    if (!events)
        return -1;
    char time[TIMESTAMP_SIZE];
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(events); i++)
        json_array_append(list, json_object_get(json_array_get(events, i), "event"));
    json_object_update_new(
        call,
        json_pack("{ss so}", "time", clock_format(time, member_count(call, "time_ms")), "events", list));
    json_object_del(call, "time_ms");
    /* For a store that no service has upgraded yet. */
    json_t *request = json_object_get(call, "request");
    catalog_withhold(json_object_get(call, "effective_policy"), json_object_get(request, "env"));
    json_object_set_new(call, "request", withhold_params(request, NULL, NULL));
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, call);
    return cli_write(&line, err);
}

static void add_command(struct buffer *out, const json_t *call)
{
    const json_t *request = json_object_get(call, "request"), *argv = json_object_get(request, "argv");
    if (!argv) {
        buffer_printf(out, "(%s) ", member_string(call, "method"));
        text_add_shell_word(
            out, member_text(request, member_is(call, "method", "session_open") ? "session" : "path"));
    }
    for (size_t i = 0; i < json_array_size(argv); i++) {
        buffer_add_text(out, i ? " " : "");
        text_add_shell_word(out, json_string_value(json_array_get(argv, i)));
    }
}

static int print_row(struct call_store *call_store, json_t *call, struct error *err)
{
    AUTO_JSON json_t *counts = db_rows(&call_store->db, findings, json_incref(call), err);
    const json_t *more = json_array_get(counts, 0);
    if (!counts)
        return -1;
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, json_object_get(call, "result"));
    const char *outcome =
        json_is_object(result.source) ? result_outcome_name(&result) : member_text(call, "state");
    if (result.outcome == OUTCOME_EXITED)
        outcome = arena_printf(&arena, "exited %d", result.exit_code);
    char time[TIMESTAMP_SIZE];
    AUTO_BUFFER struct buffer row = {0}, line = {0};
    buffer_printf(
        &row, ROW_FORMAT, member_string(call, "id"), clock_format(time, member_count(call, "time_ms")),
        member_string(call, "policy"), outcome,
        arena_printf(&arena, "%zu", result.violations.count + (size_t)member_count(more, "violations")),
        arena_printf(&arena, "%zu", result.notices.count + (size_t)member_count(more, "notices")));
    add_command(&row, call);
    text_add_printable(&line, buffer_text(&row));
    buffer_add_text(&line, "\n");
    return cli_write(&line, err);
}

/* Adds the ids of the calls that match, the latest first. */
static int find_matches(struct string_list *ids, struct arena *arena, struct db *db, const json_t *filters,
                        struct error *err)
{
    AUTO_CURSOR struct db_cursor cursor = {0};
    if (db_bind(&cursor, db, query, filters, err) < 0)
        return -1;
    int status;
    while ((status = db_next(&cursor, err)) == 1)
        LIST_ADD(arena, ids, arena_copy(arena, db_column(&cursor, 0).bytes));
    return status;
}

/*
 * Nothing is printed while a statement runs: until that ends, SQLite cannot empty the service's write-ahead
 * log, and a pager can wait for days. So a call may have been deleted by the time that it is to be printed.
 */
static int print_call(struct call_store *call_store, const char *id, bool json, struct error *err)
{
    AUTO_JSON json_t *found = db_rows(&call_store->db, record, json_pack("{ss}", "id", id), err);
    json_t *call = json_array_get(found, 0);
    if (!call)
        return found ? 0 : -1;
    return json ? print_record(call_store, call, err) : print_row(call_store, call, err);
}

static int list(struct call_store *call_store, struct arena *arena, const struct log_options *settings,
                struct error *err)
{
    AUTO_JSON json_t *filters = json_object();
    AUTO_BUFFER struct buffer heading = {0};
    struct caller caller;
    if (read_filters(filters, settings, err) < 0 || caller_identify(&caller, arena, err) < 0)
        return -1;
    const char *state = settings->state ? path_join(arena, caller.cwd, settings->state) : caller.state;
    if (call_store_open_to_read(call_store, state, err) < 0)
        return err->code == ENOENT ? error_advise(err, "name the service's --state") : -1;
    if (!settings->json)
        buffer_printf(&heading, ROW_FORMAT "COMMAND\n", "ID", "STARTED", "POLICY", "OUTCOME", "VIOLATIONS",
                      "NOTICES");
    struct string_list ids = {0};
    if (cli_write(&heading, err) < 0 || find_matches(&ids, arena, &call_store->db, filters, err) < 0)
        return -1;
    for (size_t i = ids.count; i-- > 0;)
        if (print_call(call_store, ids.items[i], settings->json, err) < 0)
            return -1;
    return 0;
}

int service_command_log(char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct log_options settings = {0};
    struct error err;
    int status = options_parse(&settings, &syntax, argv, NULL, &arena, &err);
    struct call_store call_store = {.lock = -1};
    if (status == 0)
        status = list(&call_store, &arena, &settings, &err);
    call_store_close(&call_store);
    /* A reader that has seen enough, as head has, is no failure. */
    return status < 0 && err.code != EPIPE ? cli_fail(&err) : 0;
}
