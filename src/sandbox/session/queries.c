/* What a session tells of itself, and of what its calls did after they had returned. */
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"
#include "sandbox/session/session.h"
#include "sandbox/supervisor/egress_growth.h"

enum {
    LATE_RECORDS_MAX = 100,
    LATE_BYTES_MAX = 4 << 20
};

json_t *session_describe(struct session *session)
{
    static const char *const modes[] = {[WORKDIR_WRITE] = "write",
                                        [WORKDIR_READ] = "read",
                                        [WORKDIR_STAGED] = "staged",
                                        [WORKDIR_SCRATCH] = "scratch"};
    size_t running = 0, processes = session_processes_look(session);
    const struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link)
        running += !session_call_has_returned(call);
    uint64_t idle_us = running ? 0 : clock_now_us() - session->last_active_us;
    return json_pack("{ss ss si so so ss ss sO sI sI sI sI so}", "name", session->result.session_name, "id",
                     session->result.session_id, "pid", getpid(), "workdir",
                     text_json(session->sandbox.plan.workdir), "policy",
                     text_json(session->result.policy_name), "policy_sha256", session->policy_sha256, "mode",
                     modes[session->sandbox.plan.mode], "started",
                     json_object_get(session->record, "started"), "idle_ms", (json_int_t)(idle_us / 1000),
                     "calls", (json_int_t)session->calls_started, "running", (json_int_t)running, "processes",
                     (json_int_t)processes, "ports", egress_published(session->sandbox.egress));
}

static bool has_anything(const struct result *late)
{
    return late->output[0].total || late->output[1].total || late->violations.count || late->notices.count;
}

/* Its observer may be adding to the two lists. */
static json_t *late_record(struct session_call *call)
{
    static const char *const members[] = {"id",     "stdout", "stderr", "violations", "violations_dropped",
                                          "notices"};
    pthread_mutex_lock(&call->late.violations.lock);
    pthread_mutex_lock(&call->late.notices.lock);
    AUTO_JSON json_t *whole = result_to_json(&call->late, true);
    pthread_mutex_unlock(&call->late.notices.lock);
    pthread_mutex_unlock(&call->late.violations.lock);
    json_t *argv = json_array();
    for (size_t i = 0; i < call->request.argv.count; i++)
        json_array_append_new(argv, text_json(call->request.argv.items[i]));
    size_t processes = session_processes_count(call);
    json_t *record = json_pack("{so sI}", "argv", argv, "processes", (json_int_t)processes);
    for (size_t i = 0; i < COUNT(members); i++)
        json_object_set(record, members[i], json_object_get(whole, members[i]));
    return record;
}

static size_t size_of(const json_t *record)
{
    return json_dumpb(record, NULL, 0, JSON_COMPACT);
}

/* The oldest records make room, but the newest is always kept. */
void session_keep_late(struct session_call *call)
{
    struct session *session = call->session;
    if (!has_anything(&call->late))
        return;
    json_t *record = late_record(call);
    session->late_bytes += size_of(record);
    json_array_append_new(session->late_records, record);
    for (size_t count = json_array_size(session->late_records);
         count > 1 && (count > LATE_RECORDS_MAX || session->late_bytes > LATE_BYTES_MAX); count--) {
        session->late_bytes -= size_of(json_array_get(session->late_records, 0));
        json_array_remove(session->late_records, 0);
        session->late_dropped++;
    }
}

json_t *session_logs(struct session *session)
{
    session_processes_look(session);
    json_t *calls = json_copy(session->late_records);
    struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link)
        if (call->phase == SESSION_CALL_RETURNED)
            json_array_append_new(calls, late_record(call));
    return json_pack("{ss so sI sO}", "type", "logs", "calls", calls, "calls_dropped",
                     (json_int_t)session->late_dropped, "events", session->own_events);
}
