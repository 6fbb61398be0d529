/* An SQLite database, as the call store and the ledger use it: its file, statements and transactions. */
#pragma once

#include <stdint.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

#define AUTO_CURSOR __attribute__((cleanup(db_cursor_close)))

struct db_kind {
    const char *schema;   /* makes the tables, and sets user_version */
    const char *row_name; /* for messages */
    int busy_timeout_ms;
    const char *if_full, *if_io_error, *if_busy, *if_read_only, *if_corrupt; /* advice, or NULL */
};

/* Set the first two fields, and zero the rest. A zeroed one is closed. */
struct db {
    const struct db_kind *kind;
    const char *name; /* starts each message */
    struct sqlite3 *handle;
    struct arena arena;
    LIST(struct db_statement) statements;
    int version, application_id; /* these three are set by db_read_header */
    bool has_tables;
    bool is_relaxed; /* db_set_durable was last told false */
};

/* Opens PATH with FLAGS and closes it again, so that O_CREAT makes it private. Sets errno. */
int db_touch(const char *path, int flags);
/* The file must exist. Sets errno too. DB needs db_close whether or not this succeeds. */
int db_open(struct db *db, const char *path, bool writable, struct error *err);
int db_read_header(struct db *db, struct error *err);
/* Turns on the write-ahead log and applies the schema, unless another process has. Reads the header again. */
int db_create_schema(struct db *db, struct error *err);
void db_close(struct db *db);
/* Frees the cached pages that are not in use. */
void db_drop_cache(const struct db *db);
/* Fills ERR from the last call of SQLite on `handle`, and returns -1. */
int db_fail(const struct db *db, struct error *err);

/* Runs any number of statements that have no parameters. */
int db_execute(struct db *db, const char *script, struct error *err);
/* A commit always outlives the process. From here on it outlives a power cut too, if DURABLE. */
int db_set_durable(struct db *db, bool durable, struct error *err);
int db_begin(struct db *db, struct error *err);
/* Commits if STATUS is 0. Otherwise, or if that fails, rolls back and returns -1. */
int db_end(struct db *db, int status, struct error *err);
/* Where several processes write, each must hold *LOCK until its commit returns. The caller closes it. */
int db_lock_writer(const struct db *db, int *lock, struct error *err);

/* From here on, SQL is one statement and a constant: it is compiled once, and cached by its address. */

/* Exact bytes. Text ends with a NUL, and needs no `length` as a parameter. A column's NULL reads as "". */
struct db_value {
    const char *bytes;
    size_t length;
    bool is_blob;
};

struct db_cursor {
    struct db *db;
    struct sqlite3_stmt *statement;
    bool failed;
};

/* VALUES has one for each `?`, and their bytes outlive the cursor. A failure shows at db_next. */
struct db_cursor db_query(struct db *db, const char *sql, const struct db_value *values);
/* Returns 1 at the next row, 0 at the end, or -1. */
int db_next(struct db_cursor *cursor, struct error *err);
/* Valid until the next row. */
struct db_value db_column(const struct db_cursor *cursor, int column);
void db_cursor_close(struct db_cursor *cursor);

/* Binds each member of VALUES, which is NULL or outlives OUT, to :NAME. OUT needs closing even on failure. */
int db_bind(struct db_cursor *out, struct db *db, const char *sql, const json_t *values, struct error *err);
/* Binds so, and runs a statement that gives no rows. */
int db_run(struct db *db, const char *sql, const json_t *values, struct error *err);
/* Binds so, and frees VALUES. Returns an object for each row, with its JSON TEXT columns parsed; or NULL. */
json_t *db_rows(struct db *db, const char *sql, json_t *values, struct error *err);
/* The first column of a query's first row. */
int db_read_number(struct db *db, const char *sql, uint64_t *number, struct error *err);
/* Runs STATEMENTS, which end with NULL: all or none. CHANGES, unless NULL, gets each one's count of rows. */
int db_transact(struct db *db, const char *const *statements, const json_t *values, bool durable,
                int *changes, struct error *err);
