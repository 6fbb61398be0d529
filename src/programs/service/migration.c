/* Removes calls' environment values and input from a call store of version 1. Each step is idempotent. */
#include "programs/service/call_store.h"

#include "lib/base/member.h"
#include "lib/db/withhold.h"
#include "programs/service/catalog.h"
#include "programs/service/rerun.h"

static int rewrite_policy(struct db *db, json_t *call, struct error *err)
{
    json_t *document = json_object_get(call, "document");
    if (!json_is_object(document))
        return 0;
    AUTO_BUFFER struct buffer line = {0};
    char sha256[POLICY_SHA256_SIZE];
    catalog_export_document(&line, sha256, document,
                            json_object_get(json_object_get(call, "request"), "env"));
    if (member_is(call, "policy_sha256", sha256))
        return 0;
    json_object_update_new(call, json_pack("{ss ss}", "new_sha256", sha256, "document", line.data));
    if (db_run(db, "INSERT OR IGNORE INTO policies VALUES (:new_sha256, :document)", call, err) < 0)
        return -1;
    return db_run(db,
                  "UPDATE calls SET policy_sha256 = :new_sha256,"
                  "  result = replace(result, :policy_sha256, :new_sha256) WHERE seq = :seq",
                  call, err);
}

static int rewrite_request(struct call_store *store, const char *state, json_t *call, struct error *err)
{
    json_t *request = json_object_get(call, "request");
    AUTO_JSON json_t *kept = withhold_params(request, NULL, NULL);
    if (json_equal(kept, request))
        return 0;
    if (member_count(call, "may_rerun") && rerun_save(state, request, err) < 0)
        return -1;
    char keyed[RECORD_DIGEST_SIZE] = "";
    const char *plain = member_text(call, "fingerprint");
    if (json_object_get(request, "key"))
        record_key_digest(keyed, &store->key, plain, strlen(plain));
    AUTO_JSON json_t *values = json_pack("{sO sO ss}", "seq", json_object_get(call, "seq"), "request", kept,
                                         "fingerprint", withhold_finds_input(request) ? keyed : plain);
    return db_run(&store->db,
                  "UPDATE calls SET request = :request, fingerprint = :fingerprint WHERE seq = :seq", values,
                  err);
}

/* A call at a time, since all of them may not fit in memory. */
static int rewrite_calls(struct call_store *store, const char *state, struct error *err)
{
    static const char next[] =
        "SELECT seq, request, fingerprint, policy_sha256, document,"
        "  key IS NOT NULL AND repeatable AND coalesce(outcome, 'interrupted') = 'interrupted' AS may_rerun "
        "FROM calls LEFT JOIN policies ON sha256 = policy_sha256 WHERE seq > :seq ORDER BY seq LIMIT 1";
    for (json_int_t seq = 0;;) {
        AUTO_JSON json_t *rows = db_rows(&store->db, next, json_pack("{sI}", "seq", seq), err);
        json_t *call = json_array_get(rows, 0);
        if (!call)
            return rows ? 0 : -1;
        if (rewrite_policy(&store->db, call, err) < 0 || rewrite_request(store, state, call, err) < 0)
            return -1;
        seq = json_integer_value(json_object_get(call, "seq"));
    }
}

/* The old bytes are still in free pages, between the cells of used ones, and in the write-ahead log. */
static int drop_old_bytes(struct db *db, struct error *err)
{
    uint64_t is_busy;
    if (db_execute(db, "VACUUM", err) < 0 ||
        db_read_number(db, "PRAGMA wal_checkpoint(TRUNCATE)", &is_busy, err) < 0)
        return -1;
    return is_busy ? error_set(err, 0, "another program is reading it; end that") : 0;
}

int call_store_migrate(struct call_store *store, const char *state, struct error *err)
{
    static const char unused_policies[] =
        "DELETE FROM policies WHERE NOT EXISTS (SELECT 1 FROM calls WHERE policy_sha256 = sha256)";
    struct db *db = &store->db;
    if (db->version != 1)
        return 0;
    bool failed = db_begin(db, err) < 0 || rewrite_calls(store, state, err) < 0 ||
                  db_execute(db, unused_policies, err) < 0;
    if (db_end(db, failed ? -1 : 0, err) < 0 || drop_old_bytes(db, err) < 0 ||
        db_execute(db, "PRAGMA user_version = 2", err) < 0)
        return error_context(err, "upgrade the call store");
    return 0;
}
