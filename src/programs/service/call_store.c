/* The call store's schema, and the statements that write and read a call. */
#include "programs/service/call_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <sqlite3.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/result/result.h"

#define DATABASE "calls.db"

enum {
    SCHEMA_VERSION = 2, /* 1 withholds nothing, and lacks the later tables */
    KEY_HASH_BYTES = 16
};

/* A key has one row for each attempt. */
static const char schema[] =
    "CREATE TABLE calls (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time_ms INTEGER NOT NULL,"
    "  uid INTEGER NOT NULL, method TEXT NOT NULL, key TEXT, fingerprint TEXT NOT NULL,"
    "  attempt INTEGER NOT NULL, repeatable INTEGER NOT NULL, policy TEXT NOT NULL, policy_sha256 TEXT,"
    "  state TEXT NOT NULL, outcome TEXT, labels JSON TEXT, request JSON TEXT NOT NULL, result JSON TEXT);"
    "CREATE INDEX calls_by_key ON calls (key) WHERE key IS NOT NULL;"
    "CREATE INDEX calls_by_time ON calls (time_ms);"
    "CREATE INDEX calls_by_policy ON calls (policy_sha256);"
    "CREATE TABLE policies (sha256 TEXT PRIMARY KEY, document JSON TEXT NOT NULL);"
    "CREATE TRIGGER forget_policy AFTER DELETE ON calls BEGIN DELETE FROM policies"
    "  WHERE sha256 = old.policy_sha256 AND NOT EXISTS (SELECT 1 FROM calls WHERE policy_sha256 = sha256); "
    "END;"
    "CREATE TABLE events (call TEXT NOT NULL REFERENCES calls (id) ON DELETE CASCADE, type TEXT NOT NULL,"
    "  event JSON TEXT NOT NULL);"
    "CREATE INDEX events_by_call ON events (call);"
    "PRAGMA user_version = 2";

static const char later_tables[] =
    "CREATE TABLE IF NOT EXISTS spent_keys (hash BLOB PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS outputs (call TEXT NOT NULL UNIQUE, bytes INTEGER NOT NULL);"
    "CREATE TABLE IF NOT EXISTS inputs (call TEXT PRIMARY KEY REFERENCES calls (id) ON DELETE CASCADE,"
    "  input_digest TEXT NOT NULL, input_ended INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS sessions (name TEXT PRIMARY KEY, id TEXT NOT NULL, terms JSON TEXT NOT NULL,"
    "  reason TEXT, ended_ms INTEGER);"
    "CREATE INDEX IF NOT EXISTS sessions_by_end ON sessions (ended_ms)";

static const struct db_kind kind = {
    .schema = schema,
    .row_name = "call",
    .busy_timeout_ms = 5000,
    .if_full = "free some space where --state is",
    .if_busy = "end the other program that writes to it",
    .if_corrupt = "move " DATABASE " aside to start a new one, or name another --state",
};

/* The SQL function key_hash(KEY). It is not keyed, so that losing calls.key frees no spent key. */
static void hash_key(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const uint8_t *key = sqlite3_value_text(values[0]);
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA2_CTX sha;
    SHA256Init(&sha);
    SHA256Update(&sha, key, (size_t)sqlite3_value_bytes(values[0]));
    SHA256Final(hash, &sha);
    sqlite3_result_blob(context, hash, KEY_HASH_BYTES, SQLITE_TRANSIENT);
}

static int open_database(struct db *db, const char *path, bool writable, struct error *err)
{
    *db = (struct db){.kind = &kind, .name = "the call store"};
    if (db_open(db, path, writable, err) < 0)
        return error_set(err, errno, "open the call store %s", path);
    if (db_read_header(db, err) < 0)
        return error_context(err, "%s", path);
    if (db->version == 0 && writable)
        return db_create_schema(db, err);
    if (db->version < 1 || db->version > SCHEMA_VERSION)
        return error_set(err, 0,
                         "%s has schema version %llu, and this tooljail knows only up to %d; use the "
                         "tooljail that wrote it, or name another --state",
                         path, (unsigned long long)db->version, SCHEMA_VERSION);
    return 0;
}

/* No child inherits a POSIX record lock, so it is free as soon as the service is dead. */
static int take_lock(struct call_store *store, const char *path, struct error *err)
{
    struct flock whole = {.l_type = F_WRLCK};
    store->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (store->lock < 0)
        return error_set(err, errno, "open %s", path);
    if (fcntl(store->lock, F_SETLK, &whole) == 0)
        return 0;
    if (errno == EAGAIN || errno == EACCES)
        return error_set(err, 0, "another service holds %s; stop it, or name another --state", path);
    return error_set(err, errno, "lock %s", path);
}

int call_store_open(struct call_store *out, const char *directory, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, directory, DATABASE);
    *out = (struct call_store){.lock = -1};
    if (take_lock(out, path_join(&arena, directory, "service.lock"), err) < 0)
        return -1;
    if (db_touch(path, O_RDWR | O_CREAT | O_NOFOLLOW) < 0)
        return error_set(err, errno, "open %s", path);
    if (open_database(&out->db, path, true, err) < 0 ||
        record_key_load(&out->key, path_join(&arena, directory, "calls.key"), true, err) < 0 ||
        db_execute(&out->db, later_tables, err) < 0)
        return -1;
    if (sqlite3_create_function(out->db.handle, "key_hash", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                hash_key, NULL, NULL) != SQLITE_OK)
        return db_fail(&out->db, err);
    return db_execute(
        &out->db, "PRAGMA foreign_keys = ON; PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4194304",
        err);
}

int call_store_open_to_read(struct call_store *out, const char *directory, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    *out = (struct call_store){.lock = -1};
    return open_database(&out->db, path_join(&arena, directory, DATABASE), false, err);
}

void call_store_close(struct call_store *store)
{
    db_close(&store->db);
    fd_close(&store->lock);
}

int call_store_begin(struct call_store *store, const json_t *call, bool durable, struct error *err)
{
    static const char *const statements[] = {CALL_STORE_BEGIN, NULL};
    return db_transact(&store->db, statements, call, durable, NULL, err);
}

int call_store_withdraw(struct call_store *store, const char *id, struct error *err)
{
    static const char *const statements[] = {"DELETE FROM calls WHERE id = :id", NULL};
    AUTO_JSON json_t *values = json_pack("{ss}", "id", id);
    return db_transact(&store->db, statements, values, false, NULL, err);
}

json_t *call_store_make_event(const char *id, const char *type, json_t *fields)
{
    char time[TIMESTAMP_SIZE];
    json_t *event =
        json_pack("{ss ss ss}", "id", id, "time", clock_format(time, clock_unix_ms()), "type", type);
    json_object_update_new(event, fields);
    return event;
}

int call_store_event(struct call_store *store, const char *id, json_t *event, struct error *err)
{
    static const char *const statements[] = {"INSERT INTO events VALUES (:id, :type, :event)", NULL};
    AUTO_JSON json_t *values =
        json_pack("{ss sO sO}", "id", id, "type", json_object_get(event, "type"), "event", event);
    return db_transact(&store->db, statements, values, false, NULL, err);
}

int call_store_forbid_repeat(struct call_store *store, const char *id, struct error *err)
{
    static const char *const statements[] = {"UPDATE calls SET repeatable = 0 WHERE id = :id", NULL};
    AUTO_JSON json_t *values = json_pack("{ss}", "id", id);
    return db_transact(&store->db, statements, values, true, NULL, err);
}

int call_store_add_output(struct call_store *store, const char *id, uint64_t bytes, struct error *err)
{
    static const char *const statements[] = {"INSERT OR REPLACE INTO outputs VALUES (:id, :bytes)", NULL};
    AUTO_JSON json_t *values = json_pack("{ss sI}", "id", id, "bytes", (json_int_t)bytes);
    return db_transact(&store->db, statements, values, false, NULL, err);
}

int call_store_add_input(struct call_store *store, const char *id, const char *digest, bool ended,
                         struct error *err)
{
    static const char *const statements[] = {"INSERT INTO inputs VALUES (:id, :digest, :ended)", NULL};
    AUTO_JSON json_t *values = json_pack("{ss ss sb}", "id", id, "digest", digest, "ended", ended);
    return db_transact(&store->db, statements, values, false, NULL, err);
}

int call_store_finish(struct call_store *store, const char *state, json_t *result, bool durable,
                      struct error *err)
{
    /* The result includes the violations and the notices, so their events are redundant. */
    static const char *const statements[] = {
        ("UPDATE calls SET state = :state, outcome = :outcome, result = :result,"
         "  repeatable = repeatable AND :changes IS NULL WHERE id = :id"),
        ("DELETE FROM events WHERE call = :id AND type IN ('violation', 'notice')"
         "  AND json_extract(event, '$.late') IS NULL"),
        NULL};
    AUTO_JSON json_t *values = json_pack("{sO? sO ss sO sO}", "changes", json_object_get(result, "changes"),
                                         "id", json_object_get(result, "id"), "state", state, "outcome",
                                         json_object_get(result, "outcome"), "result", result);
    return db_transact(&store->db, statements, values, durable, NULL, err);
}

int call_store_find(struct call_store *store, const char *id, const char *key, json_t **row,
                    struct error *err)
{
#define FIND                                                                                                 \
    "SELECT id, key, fingerprint, attempt, repeatable, outcome, request, result, input_digest, input_ended " \
    "FROM calls LEFT JOIN inputs ON call = id "
    AUTO_JSON json_t *rows =
        db_rows(&store->db, id ? FIND "WHERE id = :name" : FIND "WHERE key = :name ORDER BY seq DESC LIMIT 1",
                json_pack("{ss}", "name", id ? id : key), err);
    *row = json_incref(json_array_get(rows, 0));
    /* A result that 0.1.0 stored has none. */
    json_object_update_missing_new(json_object_get(*row, "result"), json_pack("{s[]}", "notices"));
    return rows ? 0 : -1;
}

void call_store_add_finding(json_t *lists, json_t *event)
{
    bool is_notice = member_is(event, "type", "notice");
    if (is_notice)
        json_object_del(event, "time");
    json_object_del(event, "late");
    json_object_del(event, "id");
    if (json_object_set(event, "id", json_object_get(event, "change")) == 0)
        json_object_del(event, "change");
    if (json_object_del(event, "type") == 0)
        json_array_append(json_object_get(lists, is_notice ? "notices" : "violations"), event);
}

json_t *call_store_interrupted_result(struct call_store *store, const char *id, const char *cause)
{
    struct error err;
    AUTO_JSON json_t *rows =
        db_rows(&store->db,
                "SELECT policy, policy_sha256, json_extract(request, '$.session') AS session,"
                "  coalesce(json_extract(request, '$.session_id'), id) AS session_id, event FROM calls LEFT "
                "JOIN events "
                "ON call = id AND type IN ('violation', 'notice') WHERE id = :id ORDER BY events.rowid",
                json_pack("{ss}", "id", id), &err);
    const json_t *first = json_array_get(rows, 0);
    json_t *result = result_json_bare(id, member_string(first, "policy"), OUTCOME_INTERRUPTED, cause);
    json_object_set_new(result, "policy_sha256", text_json(member_string(first, "policy_sha256")));
    if (member_string(first, "session"))
        json_object_set_new(result, "session",
                            json_pack("{ss ss}", "name", member_text(first, "session"), "id",
                                      member_text(first, "session_id")));
    for (size_t i = 0; i < json_array_size(rows); i++)
        call_store_add_finding(result, json_object_get(json_array_get(rows, i), "event"));
    return result;
}
