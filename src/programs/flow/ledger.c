/* The ledger: an append-only, hash-chained table in SQLite. */
#include "programs/flow/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sha2.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/rpc/wire.h"

enum {
    BUSY_PATIENCE_MS = 30000,
    APPLICATION_ID = 0x746a666c /* "tjfl" */
};

/* `place` counts within a run, so that reading one run notices a missing record without reading the rest. */
static const char schema[] =
    "CREATE TABLE records (seq INTEGER PRIMARY KEY, run TEXT NOT NULL, place INTEGER NOT NULL,"
    " time_ms INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL,"
    " UNIQUE (run, place));"
    "CREATE INDEX first_records ON records (seq) WHERE place = 1;"
    "CREATE TRIGGER no_update BEFORE UPDATE ON records"
    " BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;"
    "CREATE TRIGGER no_delete BEFORE DELETE ON records"
    " BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;"
    "CREATE TRIGGER no_replace BEFORE INSERT ON records WHEN new.seq <= (SELECT max(seq) FROM records)"
    " OR EXISTS (SELECT 1 FROM records WHERE run = new.run AND place = new.place)"
    " BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;"
    "PRAGMA application_id = 1953130092; PRAGMA user_version = 1";

/* A row is handled as text, which is also how it is hashed. */
enum column {
    PREVIOUS,
    SEQ,
    RUN,
    PLACE,
    TIME,
    KIND,
    BODY,
    HASH,
    COLUMNS
};

#define ROWS                                                                                                 \
    "SELECT (SELECT hash FROM records WHERE seq = this.seq - 1), seq, run, place, time_ms, kind, body, "     \
    "hash FROM records AS this "
#define RESTORE "restore a copy of it, or name another with --ledger"
#define END_THE_WRITER "end the program that has a transaction open in it"
#define AUTO_STATEMENT __attribute__((cleanup(finalize))) sqlite3_stmt

static void finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static int fail(const struct ledger *ledger, struct error *err)
{
    int code = sqlite3_errcode(ledger->db);
    error_format(err, code == SQLITE_IOERR ? sqlite3_system_errno(ledger->db) : 0, "the ledger %s: %s",
                 ledger->path, sqlite3_errmsg(ledger->db));
    switch (code) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
        return error_advise(err, "see that its disk has room, and works");
    case SQLITE_BUSY:
        return error_advise(err, END_THE_WRITER);
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return error_advise(err, "its directory must be writable too, even to read it");
    case SQLITE_NOTADB:
    case SQLITE_CORRUPT:
        return error_advise(err, RESTORE);
    default:
        return -1;
    }
}

static int run_sql(struct ledger *ledger, const char *sql, struct error *err)
{
    return sqlite3_exec(ledger->db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(ledger, err);
}

static int prepare(struct ledger *ledger, const char *sql, sqlite3_stmt **out, struct error *err)
{
    return sqlite3_prepare_v2(ledger->db, sql, -1, out, NULL) == SQLITE_OK ? 0 : fail(ledger, err);
}

/* Commits if STATUS is good, and otherwise takes all back. */
static int end_transaction(struct ledger *ledger, int status, struct error *err)
{
    if (status == 0 && run_sql(ledger, "COMMIT", err) == 0)
        return 0;
    sqlite3_exec(ledger->db, "ROLLBACK", NULL, NULL, NULL);
    return -1;
}

/* Returns 1 for a database with nothing in it. */
static int check_version(struct ledger *ledger, struct error *err)
{
    AUTO_STATEMENT *query = NULL;
    if (prepare(ledger,
                "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
                "FROM pragma_application_id, pragma_user_version",
                &query, err) < 0 ||
        sqlite3_step(query) != SQLITE_ROW)
        return fail(ledger, err);
    int version = sqlite3_column_int(query, 1);
    if (version == 0 && sqlite3_column_int(query, 2) == 0)
        return 1;
    if (sqlite3_column_int(query, 0) != APPLICATION_ID)
        return error_set(err, 0, "%s is not a ledger; name another with --ledger", ledger->path);
    if (version != LEDGER_VERSION)
        return error_set(
            err, 0, "%s is a ledger of version %d, and this tooljail-flow knows only %d; use a newer one",
            ledger->path, version, LEDGER_VERSION);
    return 0;
}

/* Another process may be doing the same. SQLite does not wait by itself to change the journal's mode. */
static int create_tables(struct ledger *ledger, struct error *err)
{
    for (int waited_ms = 0; run_sql(ledger, "PRAGMA journal_mode = WAL", err) < 0; waited_ms++)
        if (sqlite3_errcode(ledger->db) != SQLITE_BUSY || waited_ms == BUSY_PATIENCE_MS || usleep(1000) < 0)
            return -1;
    if (run_sql(ledger, "BEGIN IMMEDIATE", err) < 0)
        return -1;
    int status = check_version(ledger, err);
    return end_transaction(ledger, status == 1 ? run_sql(ledger, schema, err) : status, err);
}

int ledger_open(struct ledger *out, const char *path, enum ledger_access access, struct error *err)
{
    *out = (struct ledger){.path = path};
    /* SQLite would make it readable to all, and gives its other files the mode of this one. */
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | (access == LEDGER_CREATE ? O_CREAT : 0), 0600);
    if (file < 0)
        return error_set(err, errno, "open the ledger %s", path);
    fd_close(&file);
    if (sqlite3_open_v2(path, &out->db, access == LEDGER_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE,
                        NULL) != SQLITE_OK)
        return fail(out, err);
    sqlite3_busy_timeout(out->db, BUSY_PATIENCE_MS);
    int status = check_version(out, err);
    if (status == 1)
        status = access == LEDGER_CREATE ? create_tables(out, err)
                                         : error_set(err, ENOENT, "open the ledger %s", path);
    if (status < 0 || access == LEDGER_READ)
        return status;
    if (run_sql(out, "PRAGMA synchronous = FULL", err) < 0 ||
        prepare(out,
                "SELECT (SELECT max(seq) FROM records), (SELECT hash FROM records ORDER BY seq DESC LIMIT 1),"
                " (SELECT max(place) FROM records WHERE run = ?)",
                &out->last, err) < 0)
        return -1;
    return prepare(out, "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", &out->insert, err);
}

void ledger_close(struct ledger *ledger)
{
    sqlite3_finalize(ledger->last);
    sqlite3_finalize(ledger->insert);
    sqlite3_close(ledger->db);
    *ledger = (struct ledger){0};
}

/* SHA-256 of each column before the hash, and a NUL after each. */
static void hash_row(char out[LEDGER_HASH_SIZE], const char *const row[COLUMNS])
{
    SHA2_CTX context;
    SHA256Init(&context);
    for (int column = 0; column < HASH; column++)
        SHA256Update(&context, (const uint8_t *)row[column], strlen(row[column]) + 1);
    SHA256End(&context, out);
}

static void add_columns(json_t *record, const char *const row[COLUMNS])
{
    json_object_update_new(record, json_pack("{sI so sI so ss}", "seq", strtoll(row[SEQ], NULL, 10), "run",
                                             text_json(row[RUN]), "time_ms", strtoll(row[TIME], NULL, 10),
                                             "kind", text_json(row[KIND]), "hash", row[HASH]));
}

static const char *column_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

/* Fills the columns that say where the next record of the row's run goes. */
static int find_end(struct ledger *ledger, const char *row[COLUMNS], struct arena *arena, struct error *err)
{
    sqlite3_bind_text(ledger->last, 1, row[RUN], -1, SQLITE_TRANSIENT);
    int status = sqlite3_step(ledger->last) == SQLITE_ROW ? 0 : fail(ledger, err);
    if (status == 0) {
        row[SEQ] = arena_printf(arena, "%lld", sqlite3_column_int64(ledger->last, 0) + 1);
        row[PREVIOUS] = arena_copy(arena, column_text(ledger->last, 1));
        row[PLACE] = arena_printf(arena, "%lld", sqlite3_column_int64(ledger->last, 2) + 1);
    }
    sqlite3_reset(ledger->last);
    return status;
}

/* jansson writes any depth, but reads only so far. */
static bool fits_depth(json_t *value, int room)
{
    for (size_t i = 0; room && i < json_array_size(value); i++)
        if (!fits_depth(json_array_get(value, i), room - 1))
            return false;
    for (void *at = json_object_iter(value); room && at; at = json_object_iter_next(value, at))
        if (!fits_depth(json_object_iter_value(at), room - 1))
            return false;
    return room > 0;
}

static int append_one(struct ledger *ledger, const char *run, json_t *record, struct error *err)
{
    static const char *const not_in_body[] = {"seq", "run", "time_ms", "kind", "hash"};
    AUTO_ARENA struct arena arena = {0};
    char hash[LEDGER_HASH_SIZE];
    const char *row[COLUMNS] = {[RUN] = run,
                                [TIME] = arena_printf(&arena, "%" PRIu64, clock_unix_ms()),
                                [KIND] = arena_copy(&arena, wire_text(record, "kind")),
                                [HASH] = hash};
    if (find_end(ledger, row, &arena, err) < 0)
        return -1;
    if (strcmp(row[KIND], "run") == 0 && strcmp(row[PLACE], "1") != 0)
        return error_set(err, 0, "there is a run '%s' already; resume it, or choose another --id", run);
    if (!fits_depth(record, JSON_PARSER_MAX_DEPTH))
        return error_set(err, 0, "a %s is nested too deeply for the ledger; keep it under 2000 levels",
                         row[KIND]);
    for (size_t i = 0; i < COUNT(not_in_body); i++)
        json_object_del(record, not_in_body[i]);
    AUTO_FREE char *body = json_dumps(record, JSON_COMPACT);
    if (!(row[BODY] = body))
        return error_set(err, ENOMEM, "make a record for the ledger");
    hash_row(hash, row);
    for (int column = SEQ; column < COLUMNS; column++)
        sqlite3_bind_text(ledger->insert, column, row[column], -1, SQLITE_STATIC);
    int status = sqlite3_step(ledger->insert) == SQLITE_DONE ? 0 : fail(ledger, err);
    sqlite3_reset(ledger->insert);
    sqlite3_clear_bindings(ledger->insert);
    add_columns(record, row);
    return status;
}

/*
 * Before 3.51.3, SQLite can lose a commit that races with another process's checkpoint (the "WAL-reset bug").
 * A checkpoint is part of a COMMIT, so writers take turns until that returns. They lock the WAL: it lasts
 * while any connection does, and SQLite has no lock on it that closing *TURN would release.
 */
static int await_turn(const struct ledger *ledger, int *turn, struct error *err)
{
    const char *wal = sqlite3_filename_wal(sqlite3_db_filename(ledger->db, "main"));
    *turn = open(wal, O_RDONLY | O_CLOEXEC);
    if (*turn < 0) /* a ledger that was restored from a dump has none */
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", wal);
    for (int waited_ms = 0; flock(*turn, LOCK_EX | LOCK_NB) < 0; waited_ms++) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", wal);
        if (waited_ms == BUSY_PATIENCE_MS)
            return error_set(err, 0, "the ledger %s is locked; " END_THE_WRITER, ledger->path);
        usleep(1000);
    }
    return 0;
}

int ledger_append(struct ledger *ledger, const char *run, json_t *records, struct error *err)
{
    AUTO_FD int turn = -1;
    if (await_turn(ledger, &turn, err) < 0)
        return -1;
    int status = run_sql(ledger, "BEGIN IMMEDIATE", err);
    for (size_t i = 0; status == 0 && i < json_array_size(records); i++)
        status = append_one(ledger, run, json_array_get(records, i), err);
    return end_transaction(ledger, status, err);
}

int ledger_add_blob(struct ledger *ledger, const struct buffer *bytes, char sha256[LEDGER_HASH_SIZE],
                    struct error *err)
{
    AUTO_FD int turn = -1;
    AUTO_STATEMENT *insert = NULL;
    if (await_turn(ledger, &turn, err) < 0 ||
        run_sql(ledger, "CREATE TABLE IF NOT EXISTS blobs (sha256 TEXT PRIMARY KEY, bytes BLOB NOT NULL)",
                err) < 0 ||
        prepare(ledger, "INSERT OR IGNORE INTO blobs VALUES (?, ?)", &insert, err) < 0)
        return -1;
    sqlite3_bind_text(insert, 1, SHA256Data((const uint8_t *)bytes->data, bytes->length, sha256), -1,
                      SQLITE_STATIC);
    sqlite3_bind_blob64(insert, 2, bytes->data, bytes->length, SQLITE_STATIC);
    return sqlite3_step(insert) == SQLITE_DONE ? 0 : fail(ledger, err);
}

int ledger_read_blob(struct ledger *ledger, const char *sha256, struct buffer *out, struct error *err)
{
    AUTO_STATEMENT *query = NULL;
    if (prepare(ledger, "SELECT bytes FROM blobs WHERE sha256 = ?", &query, err) < 0)
        return -1;
    sqlite3_bind_text(query, 1, sha256, -1, SQLITE_STATIC);
    int code = sqlite3_step(query);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return fail(ledger, err);
    const void *bytes = code == SQLITE_ROW ? sqlite3_column_blob(query, 0) : NULL;
    if (bytes)
        buffer_add(out, bytes, (size_t)sqlite3_column_bytes(query, 0));
    char found[LEDGER_HASH_SIZE];
    if (!bytes || strcmp(SHA256Data((const uint8_t *)out->data, out->length, found), sha256) != 0)
        return error_set(err, 0, "the ledger %s is broken: a call's output was edited or removed; " RESTORE,
                         ledger->path);
    return 0;
}

static int broken(const struct ledger *ledger, const char *const row[COLUMNS], struct error *err)
{
    return error_set(err, 0,
                     "the ledger %s is broken at record %s, of the run '%s': it was edited, or one before it "
                     "was edited, removed or moved; " RESTORE,
                     ledger->path, row[SEQ], row[RUN]);
}

/* Returns 1 with the next row, which matches its hash, or 0 at the end. */
static int next_row(struct ledger *ledger, sqlite3_stmt *query, const char *row[COLUMNS], struct error *err)
{
    int code = sqlite3_step(query);
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE ? 0 : fail(ledger, err);
    bool plain = true; /* a blob, or text with a NUL, reads the same here and not to a query */
    for (int column = 0; column < COLUMNS; column++) {
        plain &= sqlite3_column_type(query, column) != SQLITE_BLOB;
        row[column] = column_text(query, column);
        plain &= strlen(row[column]) == (size_t)sqlite3_column_bytes(query, column);
    }
    char hash[LEDGER_HASH_SIZE];
    hash_row(hash, row);
    return plain && strcmp(hash, row[HASH]) == 0 ? 1 : broken(ledger, row, err);
}

/* RUN, unless NULL, is the one parameter of SQL. With WHOLE, that selects all of the run. */
static json_t *select_records(struct ledger *ledger, const char *sql, const char *run, bool whole,
                              struct error *err)
{
    AUTO_STATEMENT *query = NULL;
    AUTO_JSON json_t *records = json_array();
    if (prepare(ledger, sql, &query, err) < 0)
        return NULL;
    if (run)
        sqlite3_bind_text(query, 1, run, -1, SQLITE_STATIC);
    const char *row[COLUMNS];
    int status;
    while ((status = next_row(ledger, query, row, err)) == 1) {
        json_t *record = json_loads(row[BODY], JSON_ALLOW_NUL, NULL);
        json_array_append_new(records, record);
        if (!json_is_object(record) ||
            (whole && strtoull(row[PLACE], NULL, 10) != json_array_size(records))) {
            broken(ledger, row, err);
            return NULL;
        }
        add_columns(record, row);
    }
    return status < 0 ? NULL : json_incref(records);
}

json_t *ledger_records(struct ledger *ledger, const char *run, struct error *err)
{
    return select_records(ledger, ROWS "WHERE run = ? ORDER BY place", run, true, err);
}

json_t *ledger_last(struct ledger *ledger, const char *run, struct error *err)
{
    AUTO_JSON json_t *records =
        select_records(ledger, ROWS "WHERE run = ? ORDER BY place DESC LIMIT 1", run, false, err);
    if (records && !json_array_size(records))
        error_format(err, 0, "%s has no run '%s'; see tooljail-flow list", ledger->path, run);
    return json_incref(json_array_get(records, 0));
}

json_t *ledger_runs(struct ledger *ledger, struct error *err)
{
    return select_records(ledger, ROWS "WHERE place = 1 ORDER BY seq", NULL, false, err);
}

json_t *ledger_suspensions(struct ledger *ledger, struct error *err)
{
    return select_records(ledger,
                          ROWS "WHERE seq IN (SELECT (SELECT seq FROM records WHERE run = first.run"
                               " ORDER BY place DESC LIMIT 1) FROM records AS first WHERE place = 1)"
                               " AND kind = 'stop' AND body ->> 'state' = 'suspended' ORDER BY seq",
                          NULL, false, err);
}

/* Runs are read through an index, which could be made to leave records out. */
static int check_indexes(struct ledger *ledger, struct error *err)
{
    AUTO_STATEMENT *query = NULL;
    if (prepare(ledger, "PRAGMA integrity_check(1)", &query, err) < 0 || sqlite3_step(query) != SQLITE_ROW)
        return fail(ledger, err);
    if (strcmp(column_text(query, 0), "ok") != 0)
        return error_set(err, 0, "the ledger %s is broken: %s; " RESTORE, ledger->path,
                         column_text(query, 0));
    return 0;
}

int ledger_verify(struct ledger *ledger, const char *head, struct ledger_summary *out, struct error *err)
{
    AUTO_STATEMENT *query = NULL;
    *out = (struct ledger_summary){0};
    if (check_indexes(ledger, err) < 0 || prepare(ledger, ROWS "ORDER BY seq", &query, err) < 0)
        return -1;
    const char *row[COLUMNS];
    bool found = !head;
    int status;
    while ((status = next_row(ledger, query, row, err)) == 1) {
        if (strtoull(row[SEQ], NULL, 10) != ++out->records)
            return broken(ledger, row, err);
        found = found || strcmp(row[HASH], head) == 0;
        snprintf(out->head, sizeof out->head, "%s", row[HASH]);
    }
    if (status == 0 && !found)
        return error_set(err, 0,
                         "no record of the ledger %s has the hash %s: its end was cut off or rewritten",
                         ledger->path, head);
    return status;
}
