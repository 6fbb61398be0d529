/* The record of every call, in SQLite: what keys are answered from, and what `tooljail log` reads. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/memory.h"
#include "lib/db/record_key.h"

struct compiled {
    const char *sql;
    struct sqlite3_stmt *statement;
};

struct archive {
    struct arena arena;
    struct {
        struct compiled *items;
        size_t count;
    } compiled;
    struct sqlite3 *db;
    uint64_t version;
    int lock;              /* held by the one service that writes */
    struct record_key key; /* which only that service reads */
};

/* OUT needs archive_close whether or not these succeed. The first makes the store, and refuses a second
 * writer.
 */
int archive_open(struct archive *out, const char *directory, struct error *err);
int archive_open_to_read(struct archive *out, const char *directory, struct error *err);
void archive_close(struct archive *archive);

/*
 * Runs one statement. SQL is a constant: it is compiled once, and known again by its address.
 * Each member of VALUES, which may be NULL, is bound to the parameter :NAME. EACH, if not
 * NULL, gets every row as an object, with the JSON columns parsed, and stops the statement by failing.
 */
int archive_each(struct archive *archive, const char *sql, const json_t *values,
                 int (*each)(void *owner, json_t *row, struct error *err), void *owner, struct error *err);
/* The same, but it frees VALUES, and returns the rows in an array, or NULL. */
json_t *archive_rows(struct archive *archive, const char *sql, json_t *values, struct error *err);

/* For a query whose one column is named `number`. */
int archive_read_number(struct archive *archive, const char *sql, uint64_t *number, struct error *err);
/* Runs STATEMENTS, which end with NULL: all or none. CHANGES, unless NULL, gets how many rows each changed.
 */
int archive_transact(struct archive *archive, const char *const *statements, const json_t *values,
                     bool durable, int *changes, struct error *err);

/*
 * A write that has returned outlives the service. With DURABLE it outlives a power cut too.
 * CALL has a member for each column that is known at the start, and the effective policy as `document`.
 * No secret may be written even for a moment, since SQLite leaves old bytes in its files.
 */
int archive_begin(struct archive *archive, const json_t *call, bool durable, struct error *err);
int archive_event(struct archive *archive, const char *id, json_t *event, struct error *err);
/* Before archive_finish, which makes these durable: the size of the call's kept output, and what its tool
 * read. */
int archive_add_output(struct archive *archive, const char *id, uint64_t bytes, struct error *err);
int archive_add_input(struct archive *archive, const char *id, const char *digest, bool ended,
                      struct error *err);
/* STATE is "done", or "committing" while the call's changes have yet to reach the workdir. */
int archive_finish(struct archive *archive, const char *state, json_t *result, bool durable,
                   struct error *err);
/* Sets *ROW to the call with that ID, or else to the latest with that KEY; or to NULL. */
int archive_find(struct archive *archive, const char *id, const char *key, json_t **row, struct error *err);

/* Durably: the call is not to run again, whatever becomes of the service. */
int archive_forbid_repeat(struct archive *archive, const char *id, struct error *err);
