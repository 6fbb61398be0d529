/* The statements that write and read a session. */
#include "programs/service/session_store.h"

#include "lib/base/clock.h"
#include "lib/base/member.h"
#include "sandbox/session/registry.h"

enum {
    ENDED_NAMES_MAX = 100000
};

const char *session_registered_name(struct arena *arena, const char *name)
{
    return arena_printf(arena, "%s" SESSION_OF_SERVICE, name);
}

int session_store_begin(struct call_store *store, const json_t *call, struct error *err)
{
    static const char *const statements[] = {
        CALL_STORE_BEGIN, "INSERT OR REPLACE INTO sessions VALUES (:name, :id, :terms, NULL, NULL)", NULL};
    return db_transact(&store->db, statements, call, false, NULL, err);
}

int session_store_end(struct call_store *store, const char *name, json_t *result, json_t *event,
                      const char *reason, struct error *err)
{
    static const char *const statements[] = {
        "INSERT INTO events VALUES (:id, :type, :event)",
        "UPDATE calls SET state = 'done', outcome = :outcome, result = :result WHERE id = :id",
        "UPDATE sessions SET reason = :reason, ended_ms = :now WHERE name = :name",
        "DELETE FROM sessions WHERE name = :name AND :reason IS NULL", NULL};
    AUTO_JSON json_t *values =
        json_pack("{ss ss ss sO ss sO so sI}", "name", name, "id", member_text(result, "id"), "outcome",
                  member_text(result, "outcome"), "result", result, "type", member_text(event, "type"),
                  "event", event, "reason", text_json(reason), "now", (json_int_t)clock_unix_ms());
    bool has_changes = json_is_object(json_object_get(result, "changes"));
    return db_transact(&store->db, statements, values, has_changes, NULL, err);
}

int session_store_find(struct call_store *store, const char *name, json_t **row, struct error *err)
{
    AUTO_JSON json_t *rows = db_rows(
        &store->db,
        "SELECT id, terms, reason, result FROM sessions LEFT JOIN calls USING (id) WHERE name = :name",
        json_pack("{ss}", "name", name), err);
    *row = json_incref(json_array_get(rows, 0));
    return rows ? 0 : -1;
}

int session_store_forget(struct call_store *store, const char *name, struct error *err)
{
    static const char *const statements[] = {"DELETE FROM sessions WHERE name = :name", NULL};
    AUTO_JSON json_t *values = json_pack("{ss}", "name", name);
    return db_transact(&store->db, statements, values, false, NULL, err);
}

/* One that ended by itself just before the service did has left its reason and its result in the registry. */
static int recover(struct call_store *store, const char *state, const json_t *row, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = member_text(row, "name"), *id = member_text(row, "id");
    const char *registered = session_registered_name(&arena, name);
    AUTO_JSON json_t *record = session_read_record(state, registered);
    bool has_result = member_is(json_object_get(record, "result"), "id", id);
    const char *reason =
        has_result ? member_text(record, "reason") : "when the service was killed, or the machine went down";
    AUTO_JSON json_t *result =
        has_result ? json_incref(json_object_get(record, "result"))
                   : call_store_interrupted_result(store, id, "the service ended while the session ran");
    AUTO_JSON json_t *event = call_store_make_event(id, "session_end", json_pack("{ss}", "reason", reason));
    if (session_store_end(store, name, result, event, reason, err) < 0)
        return -1;
    session_forget(state, registered);
    return 0;
}

int session_store_recover(struct call_store *store, const char *state, struct error *err)
{
    AUTO_JSON json_t *rows = db_rows(
        &store->db, "SELECT name, id FROM sessions JOIN calls USING (id) WHERE reason IS NULL", NULL, err);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (recover(store, state, json_array_get(rows, i), err) < 0)
            return -1;
    return rows ? 0 : -1;
}

int session_store_prune(struct call_store *store, uint64_t before_ms, struct error *err)
{
    static const char *const statements[] = {
        ("DELETE FROM sessions WHERE ended_ms < max(:before, coalesce((SELECT ended_ms FROM sessions"
         "  WHERE ended_ms IS NOT NULL ORDER BY ended_ms DESC LIMIT 1 OFFSET :most), 0))"),
        NULL};
    AUTO_JSON json_t *values = json_pack("{sI si}", "before", (json_int_t)before_ms, "most", ENDED_NAMES_MAX);
    return db_transact(&store->db, statements, values, false, NULL, err);
}
