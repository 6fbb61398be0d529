/*
 * The ledger: one SQLite table of records, which is only ever appended to. Each record's hash covers all its
 * columns and the hash of the record before it, whichever run that belongs to.
 *
 * A record is read as a JSON object with `seq` (its place in the ledger, from 1), `run`, `time_ms`, `kind`
 * and `hash`, and the fields of its kind. A field in [brackets] may be absent. Readers skip unknown kinds.
 *
 * run       A run's first record. argv, workdir, labels {NAME: TEXT}, [stdin {encrypted}],
 *           [budgets], [socket], [policies], [parent {run, step}] for a child, [fork {run, step}], and
 *           [earlier_workdirs] of the runs that it was forked from. Also [program_files], which no
 *           tool may change.
 * start     The program was started. budgets {[steps], [tokens], [violations]}.
 * request   A new step. step (from 1, with no gap), type, method, digest (of what makes two requests the
 *           same), request, and [labels].
 * wait      The step cannot go on. step, reason, question (for a person), [due_ms] for a sleep, [result] of
 *           the call so far, [diff], and [op] and [target] of a connection.
 *           reason is approval, commit, network, interrupted, ask, sleep or child.
 * decision  On the step's latest wait. step, allow, by, uid, why (or null), [answer].
 * reply     The step's end. step; result, or error {code, message, [data]}; [tokens {input, output}],
 *           [violations] (a count), [mode] of a call's workdir, [diff {text, [base64]}] and [rest] of a
 *           staged call, [output] as in long_output.h, [copied] if a fork took it over, and [replaced] if
 *           it is the one that the fork changed.
 * stop      The program has ended. state, exit_status, [message].
 *           state is succeeded, failed, suspended, diverged, over_budget or canceled.
 *
 * A `run` or `request` that needs the ledger's key has its `key_id`. Those of 0.1.0 have none, and withhold
 * nothing: their stdin is {text, [base64]}.
 *
 * What a fork takes over also has `original_seq`, the place where it was first recorded.
 *
 * type   method               request                        result
 * tool   run, put_file, ...   params, less key and events    as in tooljail-protocol(7)
 * model  the API and path     as in model/endpoint.h         as in model/endpoint.h
 * ask    ask                  {question}                     {approved, answer, by, why}
 * sleep  sleep                {duration_ms}                  {}
 * step   step                 {name}                         {value}
 * child  child                {argv, [stdin]}                {run, exit_status, stdout {text, [base64]}}
 *
 * Each request is as recorded.h leaves it. The child of step N of run ID is run ID.N.
 */
#pragma once

#include "lib/db/db.h"

#define AUTO_LEDGER __attribute__((cleanup(ledger_close)))

enum {
    LEDGER_VERSION = 1,
    LEDGER_HASH_SIZE = 65
};

/* A zeroed ledger is closed. */
struct ledger {
    struct db db;
    const char *path;
};

enum ledger_access {
    LEDGER_READ,
    LEDGER_WRITE,
    LEDGER_CREATE
};

/* Keeps PATH. OUT needs ledger_close whether or not this succeeds. With no such file, the code is ENOENT. */
int ledger_open(struct ledger *out, const char *path, enum ledger_access access, struct error *err);
void ledger_close(struct ledger *ledger);

/*
 * Appends RECORDS, an array of objects with `kind` and its fields, to RUN: all or none, and synced to disk.
 * Each gains the members that it would be read with. A `run` record is refused unless RUN is new.
 */
int ledger_append(struct ledger *ledger, const char *run, json_t *records, struct error *err);

/* Blobs are in a table of their own, by their hash: a record that has the hash vouches for the bytes. */
int ledger_add_blob(struct ledger *ledger, const struct buffer *bytes, char sha256[LEDGER_HASH_SIZE],
                    struct error *err);
int ledger_read_blob(struct ledger *ledger, const char *sha256, struct buffer *out, struct error *err);

/* The latest record of RUN, or NULL; as when there is no such run. */
json_t *ledger_last(struct ledger *ledger, const char *run, struct error *err);

/* These return an array, oldest first, or NULL. Each fails on a record that does not match its hash. */
/* Every record of RUN; none if there is no such run. */
json_t *ledger_records(struct ledger *ledger, const char *run, struct error *err);
/* The `run` record of every run, children too. */
json_t *ledger_runs(struct ledger *ledger, struct error *err);
/* The `stop` record of every run that is suspended. */
json_t *ledger_suspensions(struct ledger *ledger, struct error *err);

struct ledger_summary {
    uint64_t records;
    char head[LEDGER_HASH_SIZE]; /* the last record's hash, or "" */
};

/* Checks the whole chain. HEAD, unless NULL, must be the hash of one record, which need not be the last. */
int ledger_verify(struct ledger *ledger, const char *head, struct ledger_summary *out, struct error *err);
