/* The service's methods. A new one is a row in `methods`, a handler, and an entry in tooljail-protocol(7). */
#include "config.h"
#include "lib/base/clock.h"
#include "lib/schemas/schemas.h"
#include "programs/service/asks.h"
#include "programs/service/changes.h"
#include "programs/service/job_session.h"
#include "programs/service/readers.h"
#include "programs/service/service.h"
#include "programs/service/session_methods.h"
#include "programs/service/waiters.h"
#include "sandbox/jail/landlock.h"

/* get, wait and cancel. */
static int handle_status(const struct rpc_request *rpc, struct error *err)
{
    struct job *job;
    AUTO_JSON json_t *row = NULL;
    if (queue_find_with_lingering(&job, &row, rpc, err) < 0)
        return -1;
    if (!job) {
        waiters_answer_status(rpc, json_object_get(row, "result"), false);
    } else if (job->state == JOB_UNSAVED) {
        job_report_error(job, rpc, &job->storage_error);
    } else if (strcmp(rpc->method, "cancel") == 0) {
        waiters_add(job, rpc, WANTS_END, false);
        job_cancel(job);
    } else if (job->state == JOB_LINGERING) {
        waiters_answer_status(rpc, job->result, true);
    } else if (strcmp(rpc->method, "get") == 0) {
        waiters_answer_unfinished(rpc, job);
    } else {
        waiters_add(job, rpc, WANTS_STATUS, false);
    }
    return 0;
}

static int handle_write_stdin(const struct rpc_request *rpc, struct error *err)
{
    struct service *service = client_of(rpc)->service;
    struct job *job;
    AUTO_JSON json_t *row = NULL;
    if (queue_find_named(&job, &row, rpc, err) < 0)
        return -1;
    if (!request_has_open_stdin(job ? job->params : json_object_get(row, "request")))
        return rpc_error(err, RPC_INVALID_PARAMS, "that call was not started with open_stdin");
    if (job && job_has_live_streams(job))
        return live_input_write(&job->input, rpc, err);
    /* The tool has ended, but its commit or its result is not on disk yet. */
    if (job) {
        if (call_store_find(&service->call_store, job->id, NULL, &row, err) < 0)
            return rpc_classify(err, RPC_STORAGE_FAILED);
        json_object_set(row, "result", job->result);
    }
    return live_input_write_ended(row, &service->call_store.key, rpc, err);
}

static int handle_describe(const struct rpc_request *rpc, struct error *err)
{
    const struct service *service = client_of(rpc)->service;
    const struct catalog *catalog = &service->config.catalog;
    json_t *policies = json_object(), *names = json_array();
    for (size_t i = 0; i < catalog->count; i++) {
        json_t *document = policy_to_json(&catalog->items[i].policy);
        catalog_withhold(document, NULL); /* A flow records the answer. */
        json_object_set_new(policies, catalog->items[i].policy.name, document);
    }
    for (const struct rpc_method *method = service_protocol.methods; method->name; method++)
        json_array_append_new(names, json_string(method->name));
    json_t *hidden = json_pack("[o]", text_json(service->config.caller.state));
    for (size_t i = 0; i < service->config.hidden.count; i++)
        json_array_append_new(hidden, text_json(service->config.hidden.items[i]));
    rpc_answer(
        rpc, json_pack("{ss so so so so sb sI sI sI s{si ss} s{so so so}}", "version", TOOLJAIL_VERSION,
                       "methods", names, "root", text_json(service->config.root), "hidden", hidden,
                       "policies", policies, "allow_approve", service->allow_approve, "jobs",
                       (json_int_t)service->queue.running_max, "sessions", (json_int_t)service->sessions.max,
                       "background", (json_int_t)service->queue.background_max, "host", "landlock_abi",
                       landlock_probe(err), "limits", service->has_cgroup ? "cgroup" : "watchdog", "schemas",
                       "policy", schemas_policy(), "request", schemas_request(), "result", schemas_result()));
    return 0;
}

static int handle_stats(const struct rpc_request *rpc, struct error *err)
{
    const struct service *service = client_of(rpc)->service;
    (void)err;
    json_t *stats = json_pack(
        "{sI sI sI sI sI sI}", "uptime_ms", (json_int_t)(clock_now_us() - service->started_us) / 1000,
        "connections", (json_int_t)service->client_count, "running",
        (json_int_t)queue_count(service, JOB_RUNNING), "queued", (json_int_t)queue_count(service, JOB_QUEUED),
        "sessions", (json_int_t)service->sessions.count, "background",
        (json_int_t)queue_count_background(service));
    json_object_update_new(stats, stats_to_json(&service->stats));
    rpc_answer(rpc, stats);
    return 0;
}

/* clang-format off */
#define NAMING_PARAMS {"key", PARAM_NAME, false}, {"id", PARAM_NAME, false}
#define CALL_PARAMS \
    {"policy", PARAM_NAME, false}, \
    {"workdir", PARAM_TEXT, false}, \
    {"key", PARAM_NAME, false}, \
    {"approved", PARAM_SWITCH, false}, \
    {"labels", PARAM_TEXTS, false}, \
    {"session", PARAM_NAME, false}, \
    {"session_id", PARAM_NAME, false}
#define SESSION_PARAMS {"session", PARAM_NAME, true}, {"session_id", PARAM_NAME, false}

static const struct rpc_param run_params[] = {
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
    {"background", PARAM_SWITCH, false},
    {"tty", PARAM_ANY, false},
    CALL_PARAMS,
    {0},
};
static const struct rpc_param put_params[] = {
    {"path", PARAM_TEXT, true},
    {"base64", PARAM_TEXT, true},
    {"old_base64", PARAM_TEXT, false},
    {"replace_all", PARAM_SWITCH, false},
    {"offset", PARAM_COUNT, false},
    CALL_PARAMS,
    {0},
};
static const struct rpc_param get_params[] = {
    {"path", PARAM_TEXT, true},
    {"offset", PARAM_COUNT, false},
    {"length", PARAM_COUNT, false},
    CALL_PARAMS,
    {0},
};
static const struct rpc_param list_params[] = {{"path", PARAM_TEXT, false}, CALL_PARAMS, {0}};
static const struct rpc_param open_params[] = {
    {"session", PARAM_NAME, false},
    {"policy", PARAM_NAME, false},
    {"workdir", PARAM_TEXT, false},
    {"fresh_workdir", PARAM_SWITCH, false},
    {"env", PARAM_TEXTS, false},
    {"caller_env", PARAM_TEXTS, false},
    {"limits", PARAM_VALUES, false},
    {"labels", PARAM_TEXTS, false},
    {0},
};
static const struct rpc_param close_params[] = {SESSION_PARAMS, {"remove_workdir", PARAM_SWITCH, false}, {0}};
static const struct rpc_param publish_params[] = {SESSION_PARAMS, {"port", PARAM_COUNT, true}, {0}};
static const struct rpc_param signal_params[] = {NAMING_PARAMS, {"signal", PARAM_ANY, true}, {0}};
static const struct rpc_param resize_params[] = {
    NAMING_PARAMS,
    {"rows", PARAM_COUNT, true},
    {"columns", PARAM_COUNT, true},
    {0},
};
static const struct rpc_param name_params[] = {NAMING_PARAMS, {0}};
static const struct rpc_param write_params[] = {
    NAMING_PARAMS,
    {"text", PARAM_BYTES, false},
    {"base64", PARAM_TEXT, false},
    {"eof", PARAM_SWITCH, false},
    {"offset", PARAM_COUNT, false},
    {"sha256", PARAM_NAME, false},
    {0},
};
static const struct rpc_param read_params[] = {
    NAMING_PARAMS,
    {"stream", PARAM_NAME, false},
    {"wait_ms", PARAM_COUNT, false},
    {"offset", PARAM_COUNT, false},
    {0},
};
static const struct rpc_param answer_params[] = {{"ask_id", PARAM_NAME, true}, {"allow", PARAM_SWITCH, true}, {0}};
static const struct rpc_param diff_params[] = {{"id", PARAM_NAME, true}, {"rest", PARAM_SWITCH, false}, {0}};
static const struct rpc_param id_params[] = {{"id", PARAM_NAME, true}, {0}};
static const struct rpc_param no_params[] = {{0}};

static const struct rpc_method methods[] = {
    {"run",           run_params,     queue_submit,            false},
    {"put_file",      put_params,     queue_submit,            false},
    {"get_file",      get_params,     queue_submit,            false},
    {"list_files",    list_params,    queue_submit,            false},
    {"get",           name_params,    handle_status,           false},
    {"wait",          name_params,    handle_status,           false},
    {"cancel",        name_params,    handle_status,           false},
    {"write_stdin",   write_params,   handle_write_stdin,      false},
    {"read_output",   read_params,    readers_handle,          false},
    {"signal",        signal_params,  job_session_signal,     false},
    {"resize",        resize_params,  job_session_resize,     false},
    {"session_open",  open_params,    session_methods_open,    false},
    {"session_close", close_params,   session_methods_close,   false},
    {"session_list",  no_params,      session_methods_list,    false},
    {"publish",       publish_params, session_methods_publish, false},
    {"answer",        answer_params,  asks_handle_answer,      true},
    {"diff",          diff_params,    changes_handle,          false},
    {"commit",        id_params,      changes_handle,          true},
    {"discard",       id_params,      changes_handle,          false},
    {"undo",          id_params,      changes_handle,          false},
    {"redo",          id_params,      changes_handle,          false},
    {"describe",      no_params,      handle_describe,         false},
    {"stats",         no_params,      handle_stats,            false},
    {0},
};
/* clang-format on */

static bool admit(const struct rpc_request *rpc, const struct rpc_method *method)
{
    if (method && method->is_approval && !client_of(rpc)->service->allow_approve)
        rpc_refuse(rpc, RPC_NOT_PERMITTED, NULL, "%s needs a service started with --allow-approve",
                   method->name);
    else if (method && rpc->connection->held >= CLIENT_HELD_MAX)
        rpc_refuse(rpc, RPC_BUSY, NULL,
                   "busy: %d requests of this connection await their answers; read some first",
                   CLIENT_HELD_MAX);
    else
        return true;
    return false;
}

const struct rpc_protocol service_protocol = {.methods = methods,
                                              .hint = "see tooljail-protocol(7)",
                                              .values_max = 100000,
                                              .send = client_send,
                                              .admit = admit,
                                              .idle = client_on_idle};
