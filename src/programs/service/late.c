/* What a call in a session does after its result. */
#include "programs/service/late.h"

#include <sys/param.h>

#include "programs/service/service.h"

enum {
    LATE_FINDINGS_MAX = 1000 /* violations and notices; counted apart, so that connections crowd out none */
};

void late_store_event(struct job *job, json_t *event)
{
    bool is_finding = member_is(event, "type", "violation") || member_is(event, "type", "notice");
    struct error err;
    if (member_is(event, "type", "usage"))
        return;
    json_object_set_new(event, "late", json_true());
    if (is_finding ? ++job->late_findings > LATE_FINDINGS_MAX : ++job->events > JOB_EVENTS_MAX) {
        job->late_dropped++;
    } else if (call_store_event(&job->service->call_store, job->id, event, &err) < 0 && !job->canceled) {
        job->service->log("ending what the call %s left running: %s", job->id, err.message);
        job_cancel(job);
    }
}

static int store_end(struct call_store *store, const char *id, json_t *fields, struct error *err)
{
    static const char *const statements[] = {
        "INSERT INTO events VALUES (:id, 'end', :event)",
        "UPDATE calls SET state = 'done' WHERE id = :id AND state = 'lingering'", NULL};
    json_object_set_new(fields, "late", json_true());
    AUTO_JSON json_t *values =
        json_pack("{ss so}", "id", id, "event", call_store_make_event(id, "end", fields));
    return db_transact(&store->db, statements, values, false, NULL, err);
}

void late_finish(struct job *job)
{
    json_t *fields = json_pack("{sI}", "events_dropped", (json_int_t)job->late_dropped);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        json_object_set_new(fields, output_names[i],
                            json_pack("{sI}", "bytes", (json_int_t)job->output.streams[i].bytes));
    job_save_output(job);
    kept_output_close(&job->output);
    struct error err;
    if (store_end(&job->service->call_store, job->id, fields, &err) < 0)
        job->service->log("%s", err.message);
}

static json_t *late_events(struct call_store *store, const json_t *result, struct error *err)
{
    json_t *rows =
        db_rows(&store->db,
                "SELECT event FROM events WHERE call = :id AND type IN ('violation', 'notice', 'end')"
                "  AND json_extract(event, '$.late') ORDER BY rowid",
                json_pack("{ss}", "id", member_text(result, "id")), err);
    if (!rows)
        (void)rpc_classify(err, RPC_STORAGE_FAILED);
    return rows;
}

json_t *late_status(struct call_store *store, json_t *result, bool alive, struct error *err)
{
    if (!json_object_get(result, "session"))
        return output_answer(result, true);
    AUTO_JSON json_t *rows = late_events(store, result, err);
    if (!rows)
        return NULL;
    json_t *late = json_pack("{s[] s[]}", "violations", "notices"), *status = output_answer(result, true);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *event = json_object_get(json_array_get(rows, i), "event");
        if (member_count(event, "events_dropped"))
            json_object_set(late, "events_dropped", json_object_get(event, "events_dropped"));
        json_object_set(late, "interrupted", json_object_get(event, "interrupted"));
        if (!member_is(event, "type", "end"))
            call_store_add_finding(late, event);
    }
    json_object_update_new(status, json_pack("{sb so}", "alive", alive, "late", late));
    return status;
}

int late_stream_length(uint64_t *bytes, struct call_store *store, const json_t *result, size_t stream,
                       struct error *err)
{
    *bytes = member_count(json_object_get(result, output_names[stream]), "bytes");
    if (!json_object_get(result, "session"))
        return 0;
    AUTO_JSON json_t *rows = db_rows(&store->db, "SELECT event FROM events WHERE call = :id AND type = 'end'",
                                     json_pack("{ss}", "id", member_text(result, "id")), err);
    const json_t *end = json_object_get(json_array_get(rows, 0), "event");
    *bytes = MAX(*bytes, member_count(json_object_get(end, output_names[stream]), "bytes"));
    return rows ? 0 : rpc_classify(err, RPC_STORAGE_FAILED);
}

int late_recover(struct call_store *store, const char *state, struct error *err)
{
    AUTO_JSON json_t *rows = db_rows(&store->db, "SELECT id FROM calls WHERE state = 'lingering'", NULL, err);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *id = member_text(json_array_get(rows, i), "id");
        json_t *fields = json_pack("{sb}", "interrupted", true);
        uint64_t total = kept_output_stored_size(state, id);
        if (store_end(store, id, fields, err) < 0 ||
            (total && call_store_add_output(store, id, total, err) < 0))
            return -1;
    }
    return rows ? 0 : -1;
}
