/* The call store: a record of every call, for `tooljail log` and to answer a request whose key repeats. */
#pragma once

#include "lib/db/db.h"
#include "lib/db/record_key.h"

struct call_store {
    struct db db;
    int lock;              /* held by the one service that writes */
    struct record_key key; /* which only that service reads */
};

/* The statements of call_store_begin. */
#define CALL_STORE_BEGIN                                                                                     \
    "INSERT OR IGNORE INTO policies SELECT :policy_sha256, :document WHERE :document IS NOT NULL",           \
        ("INSERT INTO calls (id, time_ms, uid, method, key, fingerprint, attempt, repeatable, policy,"       \
         "  policy_sha256, state, labels, request)"                                                          \
         "VALUES (:id, :time_ms, :uid, :method, :key, :fingerprint, :attempt, :repeatable, :policy,"         \
         "  :policy_sha256, 'running', :labels, :request)")

/* OUT needs call_store_close even if these fail. The first creates the store, and refuses a second writer. */
int call_store_open(struct call_store *out, const char *directory, struct error *err);
int call_store_open_to_read(struct call_store *out, const char *directory, struct error *err);
void call_store_close(struct call_store *store);
/* In migration.c. Upgrades a store of version 1, in STATE. If interrupted, it starts over next time. */
int call_store_migrate(struct call_store *store, const char *state, struct error *err);

/*
 * A write that has returned outlives the service. With DURABLE it outlives a power cut too.
 * CALL has a member for each column that is known at the start, and the effective policy as `document`.
 * No secret may be written even for a moment, since SQLite leaves old bytes in its files.
 */
int call_store_begin(struct call_store *store, const json_t *call, bool durable, struct error *err);
/* Takes back the record of a call that never reached a jail. */
int call_store_withdraw(struct call_store *store, const char *id, struct error *err);
int call_store_event(struct call_store *store, const char *id, json_t *event, struct error *err);
/* The size of the call's kept output, and its tool's input. A later call_store_finish makes them durable. */
int call_store_add_output(struct call_store *store, const char *id, uint64_t bytes, struct error *err);
int call_store_add_input(struct call_store *store, const char *id, const char *digest, bool ended,
                         struct error *err);
/* STATE is "done"; "committing" while the call's changes have yet to reach the workdir; or "lingering" while
 * its session has processes of it. */
int call_store_finish(struct call_store *store, const char *state, json_t *result, bool durable,
                      struct error *err);
/* Sets *ROW to the call with that ID, or else to the latest with that KEY; or to NULL. */
int call_store_find(struct call_store *store, const char *id, const char *key, json_t **row,
                    struct error *err);
/* The result of the call ID, which was cut off: it has the violations and notices that were stored. */
json_t *call_store_interrupted_result(struct call_store *store, const char *id, const char *cause);

/* Records durably that the call must not run again, even if the service dies. */
int call_store_forbid_repeat(struct call_store *store, const char *id, struct error *err);

/* An event of the call ID, at this time. Frees FIELDS. */
json_t *call_store_make_event(const char *id, const char *type, json_t *fields);
/* Makes a stored violation or notice, EVENT, an entry of that list in LISTS, as a result has it. */
void call_store_add_finding(json_t *lists, json_t *event);
