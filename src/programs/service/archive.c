/* The record of every call, in SQLite. */
#include "programs/service/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <sqlite3.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/rpc/wire.h"

#define DATABASE "calls.db"

enum {
    SCHEMA_VERSION = 2, /* 1 withholds nothing, and lacks the later tables */
    BUSY_PATIENCE_MS = 5000,
    KEY_HASH_BYTES = 16
};

/* A key has one row for each attempt. */
static const char schema[] =
    "BEGIN;"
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
    "PRAGMA user_version = 2;"
    "COMMIT";

static const char later_tables[] =
    "CREATE TABLE IF NOT EXISTS spent_keys (hash BLOB PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS outputs (call TEXT NOT NULL UNIQUE, bytes INTEGER NOT NULL);"
    "CREATE TABLE IF NOT EXISTS inputs (call TEXT PRIMARY KEY REFERENCES calls (id) ON DELETE CASCADE,"
    "  input_digest TEXT NOT NULL, input_ended INTEGER NOT NULL) WITHOUT ROWID";

/* The SQL function key_hash(KEY). It is under no secret, so that losing calls.key frees no spent key. */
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

static int fail(const struct archive *archive, struct error *err)
{
    int code = sqlite3_errcode(archive->db);
    /* SQLite's own words are the same for every errno. */
    int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(archive->db) : 0;
    error_format(err, cause, "the call store: %s", sqlite3_errmsg(archive->db));
    err->code = 0;
    if (code == SQLITE_FULL)
        return error_advise(err, "free some space where --state is");
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return error_advise(err, "move " DATABASE " aside to start a new one, or name another --state");
    if (code == SQLITE_BUSY)
        return error_advise(err, "end the other program that writes to it");
    return -1;
}

static int execute(struct archive *archive, const char *sql, struct error *err)
{
    return sqlite3_exec(archive->db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(archive, err);
}

static int bind(sqlite3_stmt *statement, int place, const json_t *value)
{
    if (!value || json_is_null(value))
        return sqlite3_bind_null(statement, place);
    if (json_is_boolean(value))
        return sqlite3_bind_int(statement, place, json_is_true(value));
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, place, json_integer_value(value));
    if (json_is_string(value))
        return sqlite3_bind_text(statement, place, json_string_value(value), -1, SQLITE_STATIC);
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT); /* unrounded: a request must hash as it did */
    return text ? sqlite3_bind_text(statement, place, text, -1, SQLITE_TRANSIENT) : SQLITE_NOMEM;
}

/* NULL if the column should hold JSON and does not. */
static json_t *read_column(sqlite3_stmt *statement, int column)
{
    if (sqlite3_column_type(statement, column) == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    const char *text = (const char *)sqlite3_column_text(statement, column);
    const char *declared = sqlite3_column_decltype(statement, column);
    if (text && declared && strcmp(declared, "JSON TEXT") == 0)
        return json_loads(text, JSON_ALLOW_NUL, NULL);
    return text_json(text);
}

static int read_row(json_t *row, sqlite3_stmt *statement, struct error *err)
{
    for (int column = 0; column < sqlite3_column_count(statement); column++) {
        const char *name = sqlite3_column_name(statement, column);
        if (json_object_set_new(row, name, read_column(statement, column)) < 0)
            return error_set(err, 0, "the call store is damaged: a call's %s is not JSON", name);
    }
    return 0;
}

/* Or NULL. */
static sqlite3_stmt *compile(struct archive *archive, const char *sql)
{
    for (size_t i = 0; i < archive->compiled.count; i++)
        if (archive->compiled.items[i].sql == sql)
            return archive->compiled.items[i].statement;
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(archive->db, sql, -1, &statement, NULL) == SQLITE_OK)
        LIST_ADD(&archive->arena, &archive->compiled, (struct compiled){sql, statement});
    return statement;
}

static void rewind_statement(sqlite3_stmt **statement)
{
    if (!*statement)
        return;
    sqlite3_reset(*statement);
    sqlite3_clear_bindings(*statement);
}

int archive_each(struct archive *archive, const char *sql, const json_t *values,
                 int (*each)(void *owner, json_t *row, struct error *err), void *owner, struct error *err)
{
    __attribute__((cleanup(rewind_statement))) sqlite3_stmt *statement = compile(archive, sql);
    if (!statement)
        return fail(archive, err);
    for (int place = 1; place <= sqlite3_bind_parameter_count(statement); place++) {
        const char *name = sqlite3_bind_parameter_name(statement, place) + 1;
        int code = bind(statement, place, json_object_get(values, name));
        if (code != SQLITE_OK)
            return error_set(err, 0, "the call store: %s: %s", name, sqlite3_errstr(code));
    }
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        AUTO_JSON json_t *row = json_object();
        if (each && (read_row(row, statement, err) < 0 || each(owner, row, err) < 0))
            return -1;
    }
    return code == SQLITE_DONE ? 0 : fail(archive, err);
}

static int append_row(void *rows, json_t *row, struct error *err)
{
    return json_array_append(rows, row) < 0 ? error_set(err, ENOMEM, "the call store") : 0;
}

json_t *archive_rows(struct archive *archive, const char *sql, json_t *values, struct error *err)
{
    AUTO_JSON json_t *rows = json_array();
    int status = archive_each(archive, sql, values, append_row, rows, err);
    json_decref(values);
    return status < 0 ? NULL : json_incref(rows);
}

int archive_read_number(struct archive *archive, const char *sql, uint64_t *number, struct error *err)
{
    AUTO_JSON json_t *rows = archive_rows(archive, sql, NULL, err);
    *number = wire_count(json_array_get(rows, 0), "number");
    return rows ? 0 : -1;
}

static int open_database(struct archive *archive, const char *path, int flags, struct error *err)
{
    uint64_t version;
    if (sqlite3_open_v2(path, &archive->db, flags, NULL) != SQLITE_OK)
        return error_set(err, sqlite3_system_errno(archive->db), "open the call store %s", path);
    sqlite3_busy_timeout(archive->db, BUSY_PATIENCE_MS);
    if (archive_read_number(archive, "SELECT user_version AS number FROM pragma_user_version", &version,
                            err) < 0)
        return error_context(err, "%s", path);
    archive->version = version ? version : SCHEMA_VERSION;
    if (version == 0 && flags == SQLITE_OPEN_READWRITE)
        return execute(archive, "PRAGMA journal_mode = WAL", err) < 0 ? -1 : execute(archive, schema, err);
    if (version == 0 || version > SCHEMA_VERSION)
        return error_set(err, 0,
                         "%s has schema version %llu, and this tooljail knows only up to %d; use the "
                         "tooljail that wrote it, or name another --state",
                         path, (unsigned long long)version, SCHEMA_VERSION);
    return 0;
}

/* A process's lock, which no child inherits: it is free as soon as the service is dead. */
static int take_lock(struct archive *archive, const char *path, struct error *err)
{
    struct flock whole = {.l_type = F_WRLCK};
    archive->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (archive->lock < 0)
        return error_set(err, errno, "open %s", path);
    if (fcntl(archive->lock, F_SETLK, &whole) == 0)
        return 0;
    if (errno == EAGAIN || errno == EACCES)
        return error_set(err, 0, "another service holds %s; stop it, or name another --state", path);
    return error_set(err, errno, "lock %s", path);
}

int archive_open(struct archive *out, const char *directory, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, directory, DATABASE);
    *out = (struct archive){.lock = -1};
    if (take_lock(out, path_join(&arena, directory, "service.lock"), err) < 0)
        return -1;
    /* SQLite would make it readable to all, and gives its other files the mode of this one. */
    int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return error_set(err, errno, "open %s", path);
    fd_close(&file);
    if (open_database(out, path, SQLITE_OPEN_READWRITE, err) < 0 ||
        record_key_load(&out->key, path_join(&arena, directory, "calls.key"), true, err) < 0 ||
        execute(out, later_tables, err) < 0)
        return -1;
    if (sqlite3_create_function(out->db, "key_hash", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, hash_key,
                                NULL, NULL) != SQLITE_OK)
        return fail(out, err);
    return execute(
        out, "PRAGMA foreign_keys = ON; PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4194304", err);
}

int archive_open_to_read(struct archive *out, const char *directory, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    *out = (struct archive){.lock = -1};
    return open_database(out, path_join(&arena, directory, DATABASE), SQLITE_OPEN_READONLY, err);
}

void archive_close(struct archive *archive)
{
    while (archive->compiled.count)
        sqlite3_finalize(archive->compiled.items[--archive->compiled.count].statement);
    arena_free(&archive->arena);
    sqlite3_close(archive->db);
    archive->db = NULL;
    fd_close(&archive->lock);
}

int archive_transact(struct archive *archive, const char *const *statements, const json_t *values,
                     bool durable, int *changes, struct error *err)
{
    int status = execute(archive, durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err);
    if (status == 0)
        status = archive_each(archive, "BEGIN IMMEDIATE", NULL, NULL, NULL, err);
    for (size_t i = 0; status == 0 && statements[i]; i++) {
        status = archive_each(archive, statements[i], values, NULL, NULL, err);
        if (changes)
            changes[i] = sqlite3_changes(archive->db);
    }
    if (status == 0 && archive_each(archive, "COMMIT", NULL, NULL, NULL, err) == 0)
        return 0;
    sqlite3_exec(archive->db, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

int archive_begin(struct archive *archive, const json_t *call, bool durable, struct error *err)
{
    static const char *const statements[] = {
        "INSERT OR IGNORE INTO policies SELECT :policy_sha256, :document WHERE :policy_sha256 IS NOT NULL",
        ("INSERT INTO calls (id, time_ms, uid, method, key, fingerprint, attempt, repeatable, policy,"
         "  policy_sha256, state, labels, request)"
         "VALUES (:id, :time_ms, :uid, :method, :key, :fingerprint, :attempt, :repeatable, :policy,"
         "  :policy_sha256, 'running', :labels, :request)"),
        NULL};
    return archive_transact(archive, statements, call, durable, NULL, err);
}

int archive_event(struct archive *archive, const char *id, json_t *event, struct error *err)
{
    static const char *const statements[] = {"INSERT INTO events VALUES (:id, :type, :event)", NULL};
    AUTO_JSON json_t *values =
        json_pack("{ss sO sO}", "id", id, "type", json_object_get(event, "type"), "event", event);
    return archive_transact(archive, statements, values, false, NULL, err);
}

int archive_forbid_repeat(struct archive *archive, const char *id, struct error *err)
{
    static const char *const statements[] = {"UPDATE calls SET repeatable = 0 WHERE id = :id", NULL};
    AUTO_JSON json_t *values = json_pack("{ss}", "id", id);
    return archive_transact(archive, statements, values, true, NULL, err);
}

int archive_add_output(struct archive *archive, const char *id, uint64_t bytes, struct error *err)
{
    static const char *const statements[] = {"INSERT INTO outputs VALUES (:id, :bytes)", NULL};
    AUTO_JSON json_t *values = json_pack("{ss sI}", "id", id, "bytes", (json_int_t)bytes);
    return archive_transact(archive, statements, values, false, NULL, err);
}

int archive_add_input(struct archive *archive, const char *id, const char *digest, bool ended,
                      struct error *err)
{
    static const char *const statements[] = {"INSERT INTO inputs VALUES (:id, :digest, :ended)", NULL};
    AUTO_JSON json_t *values = json_pack("{ss ss sb}", "id", id, "digest", digest, "ended", ended);
    return archive_transact(archive, statements, values, false, NULL, err);
}

int archive_finish(struct archive *archive, const char *state, json_t *result, bool durable,
                   struct error *err)
{
    /* From here on the result has the violations and the notices. */
    static const char *const statements[] = {
        ("UPDATE calls SET state = :state, outcome = :outcome, result = :result,"
         "  repeatable = repeatable AND :changes IS NULL WHERE id = :id"),
        "DELETE FROM events WHERE call = :id AND type IN ('violation', 'notice')", NULL};
    AUTO_JSON json_t *values = json_pack("{sO? sO ss sO sO}", "changes", json_object_get(result, "changes"),
                                         "id", json_object_get(result, "id"), "state", state, "outcome",
                                         json_object_get(result, "outcome"), "result", result);
    return archive_transact(archive, statements, values, durable, NULL, err);
}

int archive_find(struct archive *archive, const char *id, const char *key, json_t **row, struct error *err)
{
#define FIND                                                                                                 \
    "SELECT id, key, fingerprint, attempt, repeatable, outcome, request, result, input_digest, input_ended " \
    "FROM calls LEFT JOIN inputs ON call = id "
    AUTO_JSON json_t *rows = archive_rows(
        archive, id ? FIND "WHERE id = :name" : FIND "WHERE key = :name ORDER BY seq DESC LIMIT 1",
        json_pack("{ss}", "name", id ? id : key), err);
    *row = json_incref(json_array_get(rows, 0));
    /* A result that 0.1.0 stored has none. */
    json_object_update_missing_new(json_object_get(*row, "result"), json_pack("{s[]}", "notices"));
    return rows ? 0 : -1;
}
