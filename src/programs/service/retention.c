/* Deletes old calls and output. */
#include "programs/service/retention.h"

#include "lib/base/clock.h"
#include "lib/rpc/codes.h"
#include "programs/service/kept_output.h"
#include "programs/service/session_store.h"

enum {
    SPENT_KEY_BYTES = 32 /* about what one takes in the store */
};

/* A call that would be run again under its key has had no effect, and leaves the key free. */
#define SPEND_KEYS_OF(calls)                                                                                 \
    ("INSERT OR IGNORE INTO spent_keys SELECT key_hash(key) FROM calls WHERE " calls " AND key IS NOT NULL"  \
     "  AND outcome != 'needs_approval' AND NOT (outcome = 'interrupted' AND repeatable)")
#define OLD "time_ms < :before AND state = 'done'"
#define OLDEST "seq = (SELECT seq FROM calls WHERE state = 'done' ORDER BY seq LIMIT 1)"

/* STATEMENTS record the spent keys, and then delete their calls. Returns how many calls were deleted. */
static int delete_calls(struct retention *retention, struct db *db, const char *const statements[2],
                        const json_t *values, struct error *err)
{
    int changes[2];
    if (db_transact(db, statements, values, false, changes, err) < 0)
        return -1;
    retention->spent_keys += (uint64_t)changes[0];
    return changes[1];
}

static uint64_t oldest_kept_ms(const struct retention *retention)
{
    uint64_t now = clock_unix_ms();
    return retention->age_ms < now ? now - retention->age_ms : 0;
}

static int prune_calls(struct retention *retention, struct db *db, struct error *err)
{
    static const char *const old[] = {SPEND_KEYS_OF(OLD), ("DELETE FROM calls WHERE " OLD), NULL};
    static const char *const oldest[] = {SPEND_KEYS_OF(OLDEST), ("DELETE FROM calls WHERE " OLDEST), NULL};
    static const char measure[] = "SELECT (page_count - freelist_count) * page_size "
                                  "FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    uint64_t used;
    AUTO_JSON json_t *values = json_pack("{sI}", "before", (json_int_t)oldest_kept_ms(retention));
    if (delete_calls(retention, db, old, values, err) < 0)
        return -1;
    for (;;) {
        if (db_read_number(db, measure, &used, err) < 0)
            return -1;
        /* Spent keys are never deleted, so they do not count: in the end they would displace every call. */
        if (used <= retention->bytes || used - retention->bytes <= retention->spent_keys * SPENT_KEY_BYTES)
            return 0;
        int deleted = delete_calls(retention, db, oldest, NULL, err);
        if (deleted <= 0)
            return deleted;
    }
}

static int prune_output(const struct retention *retention, struct db *db, const char *state,
                        struct error *err)
{
    static const char excess[] =
        "SELECT call FROM (SELECT call, sum(bytes) OVER (ORDER BY rowid DESC) AS with_newer FROM outputs) "
        "WHERE call NOT IN (SELECT id FROM calls)"
        "  OR (with_newer > :most AND (SELECT state FROM calls WHERE id = call) != 'lingering')";
    static const char *const removal[] = {"DELETE FROM outputs WHERE call = :call", NULL};
    AUTO_JSON json_t *rows =
        db_rows(db, excess, json_pack("{sI}", "most", (json_int_t)retention->output_bytes), err);
    /* The files go first: on a full disk, the store cannot be written until they have. */
    for (size_t i = 0; i < json_array_size(rows); i++)
        kept_output_remove(state, member_text(json_array_get(rows, i), "call"));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (db_transact(db, removal, json_array_get(rows, i), false, NULL, err) < 0)
            return -1;
    }
    return rows ? 0 : -1;
}

int retention_prune(struct retention *retention, struct call_store *store, const char *state,
                    struct error *err)
{
    struct db *db = &store->db;
    if (!retention->is_counted &&
        db_read_number(db, "SELECT count(*) FROM spent_keys", &retention->spent_keys, err) < 0)
        return -1;
    retention->is_counted = true;
    int status = prune_calls(retention, db, err);
    if (status == 0)
        status = session_store_prune(store, oldest_kept_ms(retention), err);
    return prune_output(retention, db, state, err) < 0 ? -1 : status;
}

int retention_check_key(struct call_store *store, const char *key, struct error *err)
{
    AUTO_JSON json_t *rows =
        db_rows(&store->db, "SELECT 1 AS spent FROM spent_keys WHERE hash = key_hash(:key)",
                json_pack("{ss}", "key", key), err);
    if (!rows)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    if (json_array_size(rows))
        return rpc_error(err, RPC_KEY_REUSED,
                         "the key '%s' was used by a call whose result the service no longer keeps (see "
                         "--keep-for and --keep-size); nothing ran now; to run it again, use a new key",
                         key);
    return 0;
}
