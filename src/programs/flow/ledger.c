/* The ledger: an append-only, hash-chained table in SQLite. */
#include "programs/flow/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sha2.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/member.h"

enum {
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
enum ledger_column {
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

static const struct db_kind kind = {
    .schema = schema,
    .row_name = "record",
    .busy_timeout_ms = 30000,
    .if_full = "see that its disk has room, and works",
    .if_io_error = "see that its disk has room, and works",
    .if_busy = "end the program that has a transaction open in it",
    .if_read_only = "its directory must be writable too, even to read it",
    .if_corrupt = RESTORE,
};

int ledger_open(struct ledger *out, const char *path, enum ledger_access access, struct error *err)
{
    struct db *db = &out->db;
    *out = (struct ledger){.db.kind = &kind, .path = path};
    db->name = arena_printf(&db->arena, "the ledger %s", path);
    if (db_touch(path, O_RDONLY | O_NONBLOCK | (access == LEDGER_CREATE ? O_CREAT : 0)) < 0)
        return error_set(err, errno, "open the ledger %s", path);
    if (db_open(db, path, access != LEDGER_READ, err) < 0 || db_read_header(db, err) < 0)
        return -1;
    bool is_empty = db->version == 0 && !db->has_tables;
    if (is_empty && access != LEDGER_CREATE)
        return error_set(err, ENOENT, "open the ledger %s", path);
    if (is_empty && db_create_schema(db, err) < 0)
        return -1;
    if (db->application_id != APPLICATION_ID)
        return error_set(err, 0, "%s is not a ledger; name another with --ledger", path);
    if (db->version != LEDGER_VERSION)
        return error_set(
            err, 0, "%s is a ledger of version %d, and this tooljail-flow knows only %d; use a newer one",
            path, db->version, LEDGER_VERSION);
    return db_set_durable(db, true, err);
}

void ledger_close(struct ledger *ledger)
{
    db_close(&ledger->db);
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

/* Fills the columns that say where the next record of the row's run goes. */
static int find_end(struct ledger *ledger, const char *row[COLUMNS], struct arena *arena, struct error *err)
{
    static const char sql[] =
        "SELECT (SELECT max(seq) FROM records), (SELECT hash FROM records ORDER BY seq DESC LIMIT 1),"
        " (SELECT max(place) FROM records WHERE run = ?)";
    AUTO_CURSOR struct db_cursor last = db_query(&ledger->db, sql, &(struct db_value){.bytes = row[RUN]});
    if (db_next(&last, err) < 0)
        return -1;
    row[SEQ] = arena_printf(arena, "%lld", strtoll(db_column(&last, 0).bytes, NULL, 10) + 1);
    row[PREVIOUS] = arena_copy(arena, db_column(&last, 1).bytes);
    row[PLACE] = arena_printf(arena, "%lld", strtoll(db_column(&last, 2).bytes, NULL, 10) + 1);
    return 0;
}

/* jansson writes JSON of any depth, but refuses to parse it beyond JSON_PARSER_MAX_DEPTH. */
static bool fits_depth(json_t *value, int depth_left)
{
    for (size_t i = 0; depth_left && i < json_array_size(value); i++)
        if (!fits_depth(json_array_get(value, i), depth_left - 1))
            return false;
    for (void *at = json_object_iter(value); depth_left && at; at = json_object_iter_next(value, at))
        if (!fits_depth(json_object_iter_value(at), depth_left - 1))
            return false;
    return depth_left > 0;
}

static int append_one(struct ledger *ledger, const char *run, json_t *record, struct error *err)
{
    static const char *const not_in_body[] = {"seq", "run", "time_ms", "kind", "hash"};
    AUTO_ARENA struct arena arena = {0};
    char hash[LEDGER_HASH_SIZE];
    const char *row[COLUMNS] = {[RUN] = run,
                                [TIME] = arena_printf(&arena, "%" PRIu64, clock_unix_ms()),
                                [KIND] = arena_copy(&arena, member_text(record, "kind")),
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
    add_columns(record, row);
    struct db_value values[COLUMNS];
    for (int column = 0; column < COLUMNS; column++)
        values[column] = (struct db_value){.bytes = row[column]};
    AUTO_CURSOR struct db_cursor insert =
        db_query(&ledger->db, "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", &values[SEQ]);
    return db_next(&insert, err);
}

int ledger_append(struct ledger *ledger, const char *run, json_t *records, struct error *err)
{
    AUTO_FD int lock = -1;
    if (db_lock_writer(&ledger->db, &lock, err) < 0)
        return -1;
    int status = db_begin(&ledger->db, err);
    for (size_t i = 0; status == 0 && i < json_array_size(records); i++)
        status = append_one(ledger, run, json_array_get(records, i), err);
    return db_end(&ledger->db, status, err);
}

int ledger_add_blob(struct ledger *ledger, const struct buffer *bytes, char sha256[LEDGER_HASH_SIZE],
                    struct error *err)
{
    static const char table[] =
        "CREATE TABLE IF NOT EXISTS blobs (sha256 TEXT PRIMARY KEY, bytes BLOB NOT NULL)";
    AUTO_FD int lock = -1;
    if (db_lock_writer(&ledger->db, &lock, err) < 0 || db_execute(&ledger->db, table, err) < 0)
        return -1;
    SHA256Data((const uint8_t *)bytes->data, bytes->length, sha256);
    const struct db_value values[] = {{.bytes = sha256}, {bytes->data, bytes->length, .is_blob = true}};
    AUTO_CURSOR struct db_cursor insert =
        db_query(&ledger->db, "INSERT OR IGNORE INTO blobs VALUES (?, ?)", values);
    return db_next(&insert, err);
}

int ledger_read_blob(struct ledger *ledger, const char *sha256, struct buffer *out, struct error *err)
{
    AUTO_CURSOR struct db_cursor query = db_query(&ledger->db, "SELECT bytes FROM blobs WHERE sha256 = ?",
                                                  &(struct db_value){.bytes = sha256});
    int found = db_next(&query, err);
    if (found < 0)
        return -1;
    struct db_value blob = found ? db_column(&query, 0) : (struct db_value){.bytes = ""};
    char actual[LEDGER_HASH_SIZE];
    buffer_add(out, blob.bytes, blob.length);
    if (!blob.length || strcmp(SHA256Data((const uint8_t *)out->data, out->length, actual), sha256) != 0)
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
static int next_row(struct ledger *ledger, struct db_cursor *query, const char *row[COLUMNS],
                    struct error *err)
{
    int status = db_next(query, err);
    if (status != 1)
        return status;
    bool plain = true; /* a blob, or text with a NUL, could hash the same here but differ to a query */
    for (int column = 0; column < COLUMNS; column++) {
        struct db_value value = db_column(query, column);
        row[column] = value.bytes;
        plain &= !value.is_blob && strlen(value.bytes) == value.length;
    }
    char hash[LEDGER_HASH_SIZE];
    hash_row(hash, row);
    return plain && strcmp(hash, row[HASH]) == 0 ? 1 : broken(ledger, row, err);
}

/* RUN, unless NULL, is the one parameter of SQL. With WHOLE, that selects all of the run. */
static json_t *select_records(struct ledger *ledger, const char *sql, const char *run, bool whole,
                              struct error *err)
{
    AUTO_JSON json_t *records = json_array();
    AUTO_CURSOR struct db_cursor query = db_query(&ledger->db, sql, &(struct db_value){.bytes = run});
    const char *row[COLUMNS];
    int status;
    while ((status = next_row(ledger, &query, row, err)) == 1) {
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

/* Runs are read through an index, and a tampered index could hide records. */
static int check_indexes(struct ledger *ledger, struct error *err)
{
    AUTO_CURSOR struct db_cursor query = db_query(&ledger->db, "PRAGMA integrity_check(1)", NULL);
    if (db_next(&query, err) < 0)
        return -1;
    const char *finding = db_column(&query, 0).bytes;
    if (strcmp(finding, "ok") != 0)
        return error_set(err, 0, "the ledger %s is broken: %s; " RESTORE, ledger->path, finding);
    return 0;
}

int ledger_verify(struct ledger *ledger, const char *head, struct ledger_summary *out, struct error *err)
{
    *out = (struct ledger_summary){0};
    if (check_indexes(ledger, err) < 0)
        return -1;
    AUTO_CURSOR struct db_cursor query = db_query(&ledger->db, ROWS "ORDER BY seq", NULL);
    const char *row[COLUMNS];
    bool found = !head;
    int status;
    while ((status = next_row(ledger, &query, row, err)) == 1) {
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
