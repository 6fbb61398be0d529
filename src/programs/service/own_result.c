/* The results that the service makes itself. */
#include "programs/service/own_result.h"

#include "lib/base/member.h"

json_t *own_result_bare(const char *id, const char *policy, enum outcome outcome, const char *error)
{
    struct result empty;
    result_init(&empty);
    empty.policy_name = policy;
    empty.outcome = outcome;
    json_t *result = result_to_json(&empty, true);
    json_object_update_new(result, json_pack("{ss so}", "id", id, "error", text_json(error)));
    result_free(&empty);
    return result;
}

json_t *own_result_interrupted(struct call_store *call_store, const char *id, const char *cause)
{
    struct error err;
    AUTO_JSON json_t *rows =
        db_rows(&call_store->db,
                "SELECT policy, policy_sha256, event FROM calls LEFT JOIN events "
                "ON call = id AND type IN ('violation', 'notice') WHERE id = :id ORDER BY events.rowid",
                json_pack("{ss}", "id", id), &err);
    const json_t *first = json_array_get(rows, 0);
    json_t *result = own_result_bare(id, member_string(first, "policy"), OUTCOME_INTERRUPTED, cause);
    json_object_set_new(result, "policy_sha256", text_json(member_string(first, "policy_sha256")));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *entry = json_object_get(json_array_get(rows, i), "event");
        bool is_notice = member_is(entry, "type", "notice");
        if (is_notice)
            json_object_del(entry, "time");
        json_object_del(entry, "id");
        if (json_object_set(entry, "id", json_object_get(entry, "change")) == 0)
            json_object_del(entry, "change");
        if (json_object_del(entry, "type") == 0)
            json_array_append(json_object_get(result, is_notice ? "notices" : "violations"), entry);
    }
    return result;
}
