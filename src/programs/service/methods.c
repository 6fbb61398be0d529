/* The methods of the socket. */
#include "programs/service/methods.h"

#include "config.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/schemas/schemas.h"
#include "programs/service/asks.h"
#include "programs/service/call_streams.h"
#include "programs/service/changes.h"
#include "programs/service/policy_record.h"
#include "programs/service/service.h"
#include "sandbox/jail/landlock.h"

static int take_run(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    return queue_submit(service, ticket, "run", params, err);
}

static int take_put_file(struct service *service, const struct ticket *ticket, json_t *params,
                         struct error *err)
{
    return queue_submit(service, ticket, "put_file", params, err);
}

static int take_get_file(struct service *service, const struct ticket *ticket, json_t *params,
                         struct error *err)
{
    return queue_submit(service, ticket, "get_file", params, err);
}

/* Sets *JOB if the call that PARAMS name is queued or running. Otherwise it answers, or fails. */
static int find_call(struct job **job, struct service *service, const struct ticket *ticket,
                     const json_t *params, struct error *err)
{
    AUTO_JSON json_t *row = NULL;
    *job = NULL;
    if (queue_find_named(job, &row, service, params, err) < 0)
        return -1;
    if (*job && (*job)->state == JOB_UNSAVED) {
        rpc_refuse(ticket, &(*job)->trouble, json_pack("{sO}", "result", (*job)->result));
        *job = NULL;
    }
    if (row)
        rpc_answer(ticket, json_pack("{ss sO sO}", "state", "done", "id", json_object_get(row, "id"),
                                     "result", json_object_get(row, "result")));
    return 0;
}

static int take_get(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    struct job *job;
    int status = find_call(&job, service, ticket, params, err);
    if (job)
        rpc_answer(ticket, json_pack("{ss ss sn}", "state", job->state == JOB_QUEUED ? "queued" : "running",
                                     "id", job->id, "result"));
    return status;
}

static int take_wait(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    struct job *job;
    int status = find_call(&job, service, ticket, params, err);
    if (job)
        job_add_waiter(job, ticket, true, false);
    return status;
}

static int take_cancel(struct service *service, const struct ticket *ticket, json_t *params,
                       struct error *err)
{
    struct job *job;
    int status = find_call(&job, service, ticket, params, err);
    if (job) {
        job_add_waiter(job, ticket, true, false);
        job_cancel(job);
    }
    return status;
}

static int take_diff(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    return changes_ask(service, ticket, json_is_true(json_object_get(params, "rest")) ? "rest" : "diff",
                       rpc_string(params, "id"), err);
}

static int take_commit(struct service *service, const struct ticket *ticket, json_t *params,
                       struct error *err)
{
    return changes_ask(service, ticket, "commit", rpc_string(params, "id"), err);
}

static int take_discard(struct service *service, const struct ticket *ticket, json_t *params,
                        struct error *err)
{
    return changes_ask(service, ticket, "discard", rpc_string(params, "id"), err);
}

static int take_undo(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    return changes_ask(service, ticket, "undo", rpc_string(params, "id"), err);
}

static int take_redo(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    return changes_ask(service, ticket, "redo", rpc_string(params, "id"), err);
}

static int take_describe(struct service *service, const struct ticket *ticket, json_t *params,
                         struct error *err)
{
    (void)params;
    const struct catalog *catalog = &service->remit.catalog;
    json_t *policies = json_object(), *names = json_array();
    for (size_t i = 0; i < catalog->count; i++) {
        json_t *document = policy_to_json(&catalog->items[i].policy);
        policy_record_withhold(document, NULL); /* A flow records the answer. */
        json_object_set_new(policies, catalog->items[i].policy.name, document);
    }
    for (const struct method *method = methods; method->name; method++)
        json_array_append_new(names, json_string(method->name));
    json_t *hidden = json_pack("[o]", text_json(service->remit.caller.state));
    for (size_t i = 0; i < service->remit.hidden.count; i++)
        json_array_append_new(hidden, text_json(service->remit.hidden.items[i]));
    rpc_answer(ticket,
               json_pack("{ss so so so so sb sI s{si ss} s{so so so}}", "version", TOOLJAIL_VERSION,
                         "methods", names, "root", text_json(service->remit.root), "hidden", hidden,
                         "policies", policies, "allow_approve", service->allow_approve, "jobs",
                         (json_int_t)service->queue.running_max, "host", "landlock_abi", landlock_probe(err),
                         "limits", service->has_cgroup ? "cgroup" : "watchdog", "schemas", "policy",
                         schemas_policy(), "request", schemas_request(), "result", schemas_result()));
    return 0;
}

static int take_stats(struct service *service, const struct ticket *ticket, json_t *params, struct error *err)
{
    (void)params;
    (void)err;
    json_t *stats =
        json_pack("{sI sI sI sI}", "uptime_ms", (json_int_t)(clock_now_us() - service->started_us) / 1000,
                  "connections", (json_int_t)service->peer_count, "running",
                  (json_int_t)queue_count(service, JOB_RUNNING), "queued",
                  (json_int_t)queue_count(service, JOB_QUEUED));
    json_object_update_new(stats, stats_to_json(&service->stats));
    rpc_answer(ticket, stats);
    return 0;
}

/* clang-format off */
#define CALL_PARAMS \
    {"policy", PARAM_NAME, false}, \
    {"workdir", PARAM_TEXT, false}, \
    {"key", PARAM_NAME, false}, \
    {"approved", PARAM_SWITCH, false}, \
    {"labels", PARAM_TEXTS, false}

static const struct param run_params[] = {
    {"argv", PARAM_WORDS, true},
    {"cwd", PARAM_TEXT, false},
    {"record", PARAM_TEXT, false},
    {"replay", PARAM_TEXT, false},
    {"stdin", PARAM_BYTES, false},
    {"stdin_base64", PARAM_TEXT, false},
    {"open_stdin", PARAM_SWITCH, false},
    {"join_stderr", PARAM_SWITCH, false},
    {"env", PARAM_TEXTS, false},
    {"caller_env", PARAM_TEXTS, false},
    {"limits", PARAM_VALUES, false},
    {"events", PARAM_SWITCH, false},
    CALL_PARAMS,
    {0},
};
static const struct param put_params[] = {
    {"path", PARAM_TEXT, true},
    {"base64", PARAM_TEXT, true},
    {"old_base64", PARAM_TEXT, false},
    {"replace_all", PARAM_SWITCH, false},
    CALL_PARAMS,
    {0},
};
static const struct param get_params[] = {
    {"path", PARAM_TEXT, true},
    {"offset", PARAM_COUNT, false},
    {"length", PARAM_COUNT, false},
    CALL_PARAMS,
    {0},
};
static const struct param name_params[] = {{"key", PARAM_NAME, false}, {"id", PARAM_NAME, false}, {0}};
static const struct param write_params[] = {
    {"key", PARAM_NAME, false},
    {"id", PARAM_NAME, false},
    {"text", PARAM_BYTES, false},
    {"base64", PARAM_TEXT, false},
    {"eof", PARAM_SWITCH, false},
    {"offset", PARAM_COUNT, false},
    {"sha256", PARAM_NAME, false},
    {0},
};
static const struct param read_params[] = {
    {"key", PARAM_NAME, false},
    {"id", PARAM_NAME, false},
    {"stream", PARAM_NAME, false},
    {"offset", PARAM_COUNT, false},
    {0},
};
static const struct param answer_params[] = {{"ask_id", PARAM_NAME, true}, {"allow", PARAM_SWITCH, true}, {0}};
static const struct param diff_params[] = {{"id", PARAM_NAME, true}, {"rest", PARAM_SWITCH, false}, {0}};
static const struct param id_params[] = {{"id", PARAM_NAME, true}, {0}};
static const struct param no_params[] = {{0}};

const struct method methods[] = {
    {"run",      run_params,  take_run,      false},
    {"put_file", put_params,  take_put_file, false},
    {"get_file", get_params,  take_get_file, false},
    {"get",      name_params, take_get,      false},
    {"wait",     name_params, take_wait,     false},
    {"cancel",   name_params, take_cancel,   false},
    {"write_stdin", write_params, call_streams_write_stdin, false},
    {"read_output", read_params, call_streams_read_output, false},
    {"answer",   answer_params, asks_take_answer, true},
    {"diff",     diff_params, take_diff,     false},
    {"commit",   id_params,   take_commit,   true},
    {"discard",  id_params,   take_discard,  false},
    {"undo",     id_params,   take_undo,     false},
    {"redo",     id_params,   take_redo,     false},
    {"describe", no_params,   take_describe, false},
    {"stats",    no_params,   take_stats,    false},
    {0},
};
/* clang-format on */
