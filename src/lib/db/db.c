/* The wrapper around SQLite. */
#include "lib/db/db.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

struct db_statement {
    const char *sql;
    sqlite3_stmt *compiled;
};

static const char *advice_for(const struct db_kind *kind, int code)
{
    if (code == SQLITE_FULL)
        return kind->if_full;
    if (code == SQLITE_IOERR)
        return kind->if_io_error;
    if (code == SQLITE_BUSY)
        return kind->if_busy;
    if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN)
        return kind->if_read_only;
    return code == SQLITE_NOTADB || code == SQLITE_CORRUPT ? kind->if_corrupt : NULL;
}

int db_fail(const struct db *db, struct error *err)
{
    int code = sqlite3_errcode(db->handle);
    const char *advice = advice_for(db->kind, code);
    /* SQLite's own message is the same for every errno. */
    bool shows_errno = code == SQLITE_IOERR || (code == SQLITE_CANTOPEN && !advice);
    error_format(err, shows_errno ? sqlite3_system_errno(db->handle) : 0, "%s: %s", db->name,
                 sqlite3_errmsg(db->handle));
    err->code = 0; /* callers take ENOENT to mean that there is no database */
    if (advice)
        error_append(err, "%s", advice);
    return -1;
}

/* SQLite would make the file readable to all, and gives its other files the mode of this one. */
int db_touch(const char *path, int flags)
{
    AUTO_FD int file = open(path, flags | O_CLOEXEC, 0600);
    return file < 0 ? -1 : 0;
}

int db_open(struct db *db, const char *path, bool writable, struct error *err)
{
    int flags = writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    if (sqlite3_open_v2(path, &db->handle, flags, NULL) != SQLITE_OK) {
        db_fail(db, err);
        errno = sqlite3_system_errno(db->handle);
        return -1;
    }
    sqlite3_busy_timeout(db->handle, db->kind->busy_timeout_ms);
    return 0;
}

int db_read_header(struct db *db, struct error *err)
{
    static const char sql[] = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema) "
                              "FROM pragma_user_version, pragma_application_id";
    AUTO_CURSOR struct db_cursor header = db_query(db, sql, NULL);
    if (db_next(&header, err) < 0)
        return -1;
    db->version = sqlite3_column_int(header.statement, 0);
    db->application_id = sqlite3_column_int(header.statement, 1);
    db->has_tables = sqlite3_column_int(header.statement, 2);
    return 0;
}

/* Sleeps before another attempt, unless the busy timeout has passed since START_US. */
static bool may_retry(const struct db *db, uint64_t start_us)
{
    usleep(1000);
    return (clock_now_us() - start_us) / 1000 < (uint64_t)db->kind->busy_timeout_ms;
}

int db_create_schema(struct db *db, struct error *err)
{
    /* SQLite does not apply the busy timeout to a change of the journal mode. */
    for (uint64_t start_us = clock_now_us(); db_execute(db, "PRAGMA journal_mode = WAL", err) < 0;)
        if (sqlite3_errcode(db->handle) != SQLITE_BUSY || !may_retry(db, start_us))
            return -1;
    int status = db_begin(db, err) < 0 || db_read_header(db, err) < 0 ? -1 : 0;
    if (status == 0 && db->version == 0)
        status = db_execute(db, db->kind->schema, err);
    if (db_end(db, status, err) < 0)
        return -1;
    return db_read_header(db, err);
}

void db_drop_cache(const struct db *db)
{
    sqlite3_db_release_memory(db->handle);
}

void db_close(struct db *db)
{
    for (size_t i = 0; i < db->statements.count; i++)
        sqlite3_finalize(db->statements.items[i].compiled);
    sqlite3_close(db->handle);
    arena_free(&db->arena);
    *db = (struct db){0};
}

int db_execute(struct db *db, const char *script, struct error *err)
{
    if (sqlite3_exec(db->handle, script, NULL, NULL, NULL) != SQLITE_OK)
        return db_fail(db, err);
    return 0;
}

int db_set_durable(struct db *db, bool durable, struct error *err)
{
    /* A pragma is compiled each time that it is run. */
    if (db->is_relaxed && !durable)
        return 0;
    if (db_execute(db, durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err) < 0)
        return -1;
    db->is_relaxed = !durable;
    return 0;
}

int db_begin(struct db *db, struct error *err)
{
    return db_run(db, "BEGIN IMMEDIATE", NULL, err);
}

int db_end(struct db *db, int status, struct error *err)
{
    if (status == 0 && db_run(db, "COMMIT", NULL, err) == 0)
        return 0;
    sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

/*
 * Before 3.51.3, SQLite can lose a commit that races with another process's checkpoint (the "WAL-reset bug").
 * A checkpoint is part of a COMMIT, so writers take turns until that returns. They lock the WAL: it lasts
 * while any connection does, and SQLite has no lock on it that closing *LOCK would release.
 */
int db_lock_writer(const struct db *db, int *lock, struct error *err)
{
    const char *wal = sqlite3_filename_wal(sqlite3_db_filename(db->handle, "main"));
    *lock = open(wal, O_RDONLY | O_CLOEXEC);
    if (*lock < 0) /* a database that was restored from a dump has none */
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", wal);
    for (uint64_t start_us = clock_now_us(); flock(*lock, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", wal);
        if (!may_retry(db, start_us))
            return error_set(err, 0, "%s is locked; %s", db->name, db->kind->if_busy);
    }
    return 0;
}

static struct db_cursor compile(struct db *db, const char *sql)
{
    for (size_t i = 0; i < db->statements.count; i++)
        if (db->statements.items[i].sql == sql)
            return (struct db_cursor){db, db->statements.items[i].compiled, false};
    sqlite3_stmt *compiled = NULL;
    if (sqlite3_prepare_v2(db->handle, sql, -1, &compiled, NULL) == SQLITE_OK)
        LIST_ADD(&db->arena, &db->statements, (struct db_statement){sql, compiled});
    return (struct db_cursor){db, compiled, !compiled};
}

static int bind_value(sqlite3_stmt *statement, int index, const struct db_value *value)
{
    if (value->is_blob)
        return sqlite3_bind_blob64(statement, index, value->bytes, value->length, SQLITE_STATIC);
    return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
}

struct db_cursor db_query(struct db *db, const char *sql, const struct db_value *values)
{
    struct db_cursor cursor = compile(db, sql);
    for (int i = 0; values && !cursor.failed && i < sqlite3_bind_parameter_count(cursor.statement); i++)
        cursor.failed = bind_value(cursor.statement, i + 1, &values[i]) != SQLITE_OK;
    return cursor;
}

int db_next(struct db_cursor *cursor, struct error *err)
{
    int code = cursor->failed ? SQLITE_ERROR : sqlite3_step(cursor->statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return db_fail(cursor->db, err);
    return code == SQLITE_ROW;
}

struct db_value db_column(const struct db_cursor *cursor, int column)
{
    /* In this order: reading a value as text changes its type and its length. */
    bool is_blob = sqlite3_column_type(cursor->statement, column) == SQLITE_BLOB;
    const char *bytes = (const char *)sqlite3_column_text(cursor->statement, column);
    size_t length = bytes ? (size_t)sqlite3_column_bytes(cursor->statement, column) : 0;
    return (struct db_value){bytes ? bytes : "", length, is_blob};
}

void db_cursor_close(struct db_cursor *cursor)
{
    if (!cursor->statement)
        return;
    sqlite3_reset(cursor->statement);
    sqlite3_clear_bindings(cursor->statement);
}

static int bind_json(sqlite3_stmt *statement, int index, const json_t *value)
{
    if (!value || json_is_null(value))
        return sqlite3_bind_null(statement, index);
    if (json_is_boolean(value))
        return sqlite3_bind_int(statement, index, json_is_true(value));
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, index, json_integer_value(value));
    if (json_is_string(value))
        return sqlite3_bind_text(statement, index, json_string_value(value), -1, SQLITE_STATIC);
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT); /* unrounded: a request must hash as it did */
    return text ? sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT) : SQLITE_NOMEM;
}

/* NULL if the column should hold JSON and does not. */
static json_t *column_json(sqlite3_stmt *statement, int column)
{
    if (sqlite3_column_type(statement, column) == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    const char *text = (const char *)sqlite3_column_text(statement, column);
    const char *declared = sqlite3_column_decltype(statement, column);
    if (text && declared && strcmp(declared, "JSON TEXT") == 0)
        return json_loads(text, JSON_ALLOW_NUL, NULL);
    return text_json(text);
}

static int append_row(json_t *rows, const struct db_cursor *cursor, struct error *err)
{
    AUTO_JSON json_t *row = json_object();
    for (int column = 0; column < sqlite3_column_count(cursor->statement); column++) {
        const char *name = sqlite3_column_name(cursor->statement, column);
        if (json_object_set_new(row, name, column_json(cursor->statement, column)) < 0)
            return error_set(err, 0, "%s is damaged: a %s's %s is not JSON", cursor->db->name,
                             cursor->db->kind->row_name, name);
    }
    return json_array_append(rows, row) < 0 ? error_set(err, ENOMEM, "read a row") : 0;
}

int db_bind(struct db_cursor *out, struct db *db, const char *sql, const json_t *values, struct error *err)
{
    *out = compile(db, sql);
    for (int index = 1; !out->failed && index <= sqlite3_bind_parameter_count(out->statement); index++) {
        const char *name = sqlite3_bind_parameter_name(out->statement, index) + 1;
        int code = bind_json(out->statement, index, json_object_get(values, name));
        if (code != SQLITE_OK)
            return error_set(err, 0, "%s: %s: %s", db->name, name, sqlite3_errstr(code));
    }
    return 0;
}

int db_run(struct db *db, const char *sql, const json_t *values, struct error *err)
{
    AUTO_CURSOR struct db_cursor cursor = {0};
    return db_bind(&cursor, db, sql, values, err) < 0 || db_next(&cursor, err) < 0 ? -1 : 0;
}

json_t *db_rows(struct db *db, const char *sql, json_t *values, struct error *err)
{
    AUTO_JSON json_t *bound = values, *rows = json_array();
    AUTO_CURSOR struct db_cursor cursor = {0};
    if (db_bind(&cursor, db, sql, bound, err) < 0)
        return NULL;
    int status;
    while ((status = db_next(&cursor, err)) == 1)
        if (append_row(rows, &cursor, err) < 0)
            return NULL;
    return status < 0 ? NULL : json_incref(rows);
}

int db_read_number(struct db *db, const char *sql, uint64_t *number, struct error *err)
{
    AUTO_CURSOR struct db_cursor cursor = compile(db, sql);
    int status = db_next(&cursor, err);
    *number = status == 1 ? (uint64_t)sqlite3_column_int64(cursor.statement, 0) : 0;
    return status < 0 ? -1 : 0;
}

int db_transact(struct db *db, const char *const *statements, const json_t *values, bool durable,
                int *changes, struct error *err)
{
    int status = db_set_durable(db, durable, err) < 0 || db_begin(db, err) < 0 ? -1 : 0;
    for (size_t i = 0; status == 0 && statements[i]; i++) {
        status = db_run(db, statements[i], values, err);
        if (changes)
            changes[i] = sqlite3_changes(db->handle);
    }
    return db_end(db, status, err);
}
