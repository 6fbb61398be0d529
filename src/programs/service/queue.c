/* The calls that are not done. */
#include "programs/service/queue.h"

#include "lib/base/clock.h"
#include "lib/db/withhold.h"
#include "programs/service/changes.h"
#include "programs/service/late.h"
#include "programs/service/rerun.h"
#include "programs/service/service.h"
#include "programs/service/session_store.h"
#include "programs/service/transfer.h"
#include "programs/service/waiters.h"

enum {
    WAITING_BYTES_MAX = 64 << 20
};

static bool is_named(const struct job *job, const char *id, const char *key)
{
    return id ? strcmp(job->id, id) == 0 : key && job->key && strcmp(job->key, key) == 0;
}

struct job *queue_find(const struct service *service, const char *id, const char *key)
{
    EACH_JOB (job, service)
        if (job->state != JOB_ENDED && job->state != JOB_LINGERING && is_named(job, id, key))
            return job;
    return NULL;
}

struct job *queue_find_lingering(const struct service *service, const char *id, const char *key)
{
    EACH_JOB (job, service)
        if (job->state == JOB_LINGERING && is_named(job, id, key))
            return job;
    return NULL;
}

int queue_find_named(struct job **job, json_t **row, const struct rpc_request *rpc, struct error *err)
{
    struct service *service = client_of(rpc)->service;
    const char *id = member_string(rpc->params, "id"), *key = member_string(rpc->params, "key");
    if (!id == !key)
        return rpc_error(err, RPC_INVALID_PARAMS, "name the call by its key or by its id");
    *job = queue_find(service, id, key);
    if (!*job && call_store_find(&service->call_store, id, key, row, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    if (!*job && !*row)
        return rpc_error(err, RPC_NOT_FOUND,
                         "no call has the %s '%s'; it never came here, or is older than the service keeps",
                         id ? "id" : "key", id ? id : key);
    if (!*job && json_is_null(json_object_get(*row, "result")))
        return rpc_error(err, RPC_NOT_FOUND, "%s is the id of a live session, and not of a call",
                         member_text(*row, "id"));
    return 0;
}

int queue_find_with_lingering(struct job **job, json_t **row, const struct rpc_request *rpc,
                              struct error *err)
{
    const char *id = member_string(rpc->params, "id"), *key = member_string(rpc->params, "key");
    *job = !id == !key ? NULL : queue_find_lingering(client_of(rpc)->service, id, key);
    return *job ? 0 : queue_find_named(job, row, rpc, err);
}

size_t queue_count_background(const struct service *service)
{
    size_t count = 0;
    EACH_JOB (job, service)
        count += job->state == JOB_LINGERING || (job->is_open_ended && job->state != JOB_ENDED);
    return count;
}

/* The calls that have one of the places of --jobs. */
static size_t count_placed(const struct service *service)
{
    size_t count = 0;
    EACH_JOB (job, service)
        count += job->state == JOB_RUNNING && !job->is_open_ended;
    return count;
}

size_t queue_count(const struct service *service, enum job_state state)
{
    size_t count = 0;
    EACH_JOB (job, service)
        count += job->state == state;
    return count;
}

int queue_check_storage(const struct service *service, struct error *err)
{
    EACH_JOB (job, service) {
        if (job->state == JOB_UNSAVED) {
            *err = job->storage_error;
            return error_context(err, "no call starts for now");
        }
    }
    return 0;
}

/* A client's own calls count double, so that it takes at most half of what is free and starves no other. */
static int check_capacity(const struct service *service, const struct service_client *client,
                          struct error *err)
{
    size_t count = 0, bytes = 0, running = count_placed(service);
    size_t starting = running < service->queue.running_max ? service->queue.running_max - running : 0;
    EACH_JOB (job, service) {
        if (job->state != JOB_QUEUED || job->is_open_ended)
            continue;
        if (starting) {
            starting--;
        } else {
            size_t weight = job->origin == client ? 2 : 1;
            count += weight;
            bytes += weight * job->size;
        }
    }
    if (!starting && (count >= service->queue.waiting_max || bytes >= WAITING_BYTES_MAX))
        return rpc_error(err, RPC_BUSY,
                         "busy: the queue has no more room for this connection; try again later");
    return 0;
}

/* Each connection's calls take successive turns, from the current one on: the connections alternate. */
static void insert(struct service *service, struct job *job, struct service_client *client)
{
    struct queue *queue = &service->queue;
    job->turn = (client && client->turn > queue->turn ? client->turn : queue->turn) + 1;
    if (client)
        client->turn = job->turn;
    job->origin = client;
    struct job *before = TAILQ_LAST(&queue->jobs, job_list);
    while (before && before->turn > job->turn)
        before = TAILQ_PREV(before, job_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&queue->jobs, before, job, link);
    else
        TAILQ_INSERT_HEAD(&queue->jobs, job, link);
    service_schedule(service);
}

static void follow_attempt(struct job *job, const json_t *row)
{
    job->attempt = (int)member_count(row, "attempt") + 1;
    snprintf(job->earlier, sizeof job->earlier, "%s", member_string(row, "id"));
}

void queue_refuse_while_draining(const struct rpc_request *rpc)
{
    client_of(rpc)->service->stats.refused++;
    rpc_refuse(rpc, RPC_BUSY, json_pack("{sb}", "shutting_down", true),
               "busy: the service is shutting down; try again when it is back");
}

/* Any command in a session may leave a process, and the service must then go on recording it. */
static int check_background(const struct rpc_request *rpc, struct error *err)
{
    const struct service *service = client_of(rpc)->service;
    bool may_count = request_is_open_ended(rpc->params) ||
                     (json_object_get(rpc->params, "session") && strcmp(rpc->method, "run") == 0);
    if (may_count && queue_count_background(service) >= service->queue.background_max)
        return rpc_error(
            err, RPC_BUSY,
            "busy: %zu calls are in the background or have left processes; cancel one, or see --background",
            service->queue.background_max);
    return 0;
}

static void await_answer(struct job *job, const struct rpc_request *rpc)
{
    waiters_add(job, rpc, member_is_true(rpc->params, "background") ? WANTS_START : WANTS_RESULT,
                member_is_true(rpc->params, "events"));
}

static int enqueue(const struct rpc_request *rpc, const json_t *earlier, struct error *err)
{
    struct service_client *client = client_of(rpc);
    struct service *service = client->service;
    AUTO_REQUEST struct request request = {0};
    const char *key = member_string(rpc->params, "key");
    bool is_in_session = json_object_get(rpc->params, "session") != NULL;
    if ((key && retention_check_key(&service->call_store, key, err) < 0) ||
        (!is_in_session && request_build(&request, &service->config, rpc->method, rpc->params, err) < 0))
        return -1;
    if (service->draining) {
        queue_refuse_while_draining(rpc);
        return 0;
    }
    if (check_background(rpc, err) < 0 ||
        (!request_is_open_ended(rpc->params) && check_capacity(service, client, err) < 0))
        return -1;
    /* Started now, so that the requests behind this one find it. */
    struct served_session *session;
    if (is_in_session &&
        sessions_obtain(&session, &request, service, rpc->method, rpc->params, client->uid, err) < 0)
        return -1;
    struct job *job = job_create(service, rpc->method, rpc->params, client->uid);
    job->size = rpc->size;
    if (earlier)
        follow_attempt(job, earlier);
    await_answer(job, rpc);
    insert(service, job, client);
    return 0;
}

static bool may_run_again(const json_t *row, bool approved)
{
    if (outcome_from_json(row) == OUTCOME_NEEDS_APPROVAL)
        return approved;
    return outcome_from_json(row) == OUTCOME_INTERRUPTED && member_count(row, "repeatable");
}

/* The part of a request that can be compared with a stored one: no input, and no values of variables. */
static json_t *without_input(json_t *params)
{
    static const char *const left_out[] = {"stdin_base64", "open_stdin", "labels",     "events",
                                           "approved",     "caller_env", "background", "session_id"};
    json_t *rest = withhold_params(params, NULL, NULL);
    for (size_t i = 0; i < COUNT(left_out); i++)
        json_object_del(rest, left_out[i]);
    return rest;
}

/* Input can come inline or by `write_stdin`, so the error says if EARLIER may differ only in that. */
static int refuse_reused_key(const struct rpc_request *rpc, const char *id, json_t *earlier)
{
    bool was_open = member_is_true(earlier, "open_stdin");
    AUTO_JSON json_t *was = without_input(earlier);
    AUTO_JSON json_t *is = without_input(rpc->params);
    json_t *data = NULL;
    if (was_open != member_is_true(rpc->params, "open_stdin") && json_equal(was, is))
        data = json_pack("{sb}", "open_stdin", was_open);
    client_of(rpc)->service->stats.refused++;
    rpc_refuse(rpc, RPC_KEY_REUSED, data,
               "the key '%s' was used for another request, the call %s; give this one a new key",
               member_string(rpc->params, "key"), id);
    return 0;
}

static void replay(const struct rpc_request *rpc, const json_t *stored)
{
    AUTO_JSON json_t *result = output_mark_replayed(stored);
    if (member_is_true(rpc->params, "background"))
        waiters_answer_status(
            rpc, result,
            queue_find_lingering(client_of(rpc)->service, member_text(result, "id"), NULL) != NULL);
    else
        rpc_answer(rpc, json_incref(result));
}

int queue_submit(const struct rpc_request *rpc, struct error *err)
{
    struct service *service = client_of(rpc)->service;
    json_t *params = rpc->params;
    bool approved = member_is_true(params, "approved");
    if (approved && !service->allow_approve)
        return rpc_error(err, RPC_NOT_PERMITTED, "approved needs a service started with --allow-approve");
    const char *key = member_string(params, "key");
    struct job *job = key ? queue_find(service, NULL, key) : NULL;
    AUTO_JSON json_t *row = NULL;
    if (key && !job && call_store_find(&service->call_store, NULL, key, &row, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    if (!job && !row)
        return enqueue(rpc, NULL, err);

    char fingerprint[POLICY_SHA256_SIZE];
    request_fingerprint(fingerprint, &service->call_store.key, rpc->method, params);
    if (strcmp(fingerprint, job ? job->fingerprint : member_string(row, "fingerprint")) != 0)
        return refuse_reused_key(rpc, job ? job->id : member_string(row, "id"),
                                 job ? job->params : json_object_get(row, "request"));
    if (may_run_again(row, approved))
        return enqueue(rpc, row, err);
    service->stats.repeated++;
    if (job && approved)
        job_approve(job, client_of(rpc)->uid);
    if (!job)
        replay(rpc, json_object_get(row, "result"));
    else if (job->state == JOB_UNSAVED)
        job_report_error(job, rpc, &job->storage_error);
    else if (job->state == JOB_RUNNING && member_is_true(params, "background"))
        waiters_answer_unfinished(rpc, job);
    else
        await_answer(job, rpc);
    return 0;
}

void queue_advance(struct service *service)
{
    struct queue *queue = &service->queue;
    size_t running = count_placed(service);
    for (struct job *job = TAILQ_FIRST(&queue->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->state == JOB_QUEUED && job->is_open_ended) {
            job_start(job);
        } else if (job->state == JOB_QUEUED && running < queue->running_max) {
            queue->turn = job->turn > queue->turn ? job->turn : queue->turn;
            job_start(job);
            running += job->state == JOB_RUNNING;
        }
        if (job->state == JOB_ENDED) {
            TAILQ_REMOVE(&queue->jobs, job, link);
            job_destroy(job);
        }
    }
}

void queue_save(struct service *service)
{
    EACH_JOB (job, service)
        if (job->state == JOB_UNSAVED)
            job_save(job);
}

void queue_destroy(struct service *service)
{
    for (struct job *job; (job = TAILQ_FIRST(&service->queue.jobs)); job_destroy(job))
        TAILQ_REMOVE(&service->queue.jobs, job, link);
}

static int mark_interrupted(struct service *service, struct error *err)
{
    AUTO_JSON json_t *rows =
        db_rows(&service->call_store.db, "SELECT id, method FROM calls WHERE state = 'running'", NULL, err);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        AUTO_JSON json_t *result =
            call_store_interrupted_result(&service->call_store, member_string(json_array_get(rows, i), "id"),
                                          "the service ended while the call ran");
        if (strstr(member_text(json_array_get(rows, i), "method"), "_file"))
            transfer_add_error(result);
        kept_output_remove(service->config.caller.state, member_string(result, "id"));
        if (call_store_finish(&service->call_store, "done", result, true, err) < 0)
            return -1;
    }
    return rows ? 0 : -1;
}

static struct job *restore(struct service *service, const json_t *row, json_t *params)
{
    return job_create(service, member_string(row, "method"), params, (uid_t)member_count(row, "uid"));
}

/* Its tool has run, so what the store withholds is not needed. */
static void resume_commit(struct service *service, const json_t *row)
{
    struct job *job = restore(service, row, json_object_get(row, "request"));
    insert(service, job, NULL);
    snprintf(job->id, sizeof job->id, "%s", member_string(row, "id"));
    snprintf(job->fingerprint, sizeof job->fingerprint, "%s", member_string(row, "fingerprint"));
    job->result = json_incref(json_object_get(row, "result"));
    job->started_us = clock_now_us();
    changes_commit(job);
}

/* Unless its whole request was kept, it stays interrupted until its client sends that again. */
static void run_again(struct service *service, const json_t *row)
{
    AUTO_JSON json_t *params = rerun_load(service->config.caller.state, json_object_get(row, "request"));
    if (!params)
        return;
    struct job *job = restore(service, row, params);
    if (strcmp(job->fingerprint, member_string(row, "fingerprint")) != 0) {
        job_destroy(job);
        return;
    }
    job->has_rerun_file = true;
    insert(service, job, NULL);
    follow_attempt(job, row);
}

static int remove_stale_rerun_files(const struct service *service, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list keys = {0};
    EACH_JOB (job, service)
        if (job->has_rerun_file)
            LIST_ADD(&arena, &keys, job->key);
    return rerun_remove_others(service->config.caller.state, &keys, err);
}

int queue_recover(struct service *service, struct error *err)
{
    static const char unfinished[] =
        "SELECT id, uid, method, fingerprint, attempt, state, request, result FROM calls AS cut "
        "WHERE state = 'committing' OR (outcome = 'interrupted' AND repeatable AND attempt < :attempts "
        "AND json_extract(request, '$.open_stdin') IS NOT 1 AND key_hash(key) NOT IN (SELECT hash FROM "
        "spent_keys) "
        "AND seq = (SELECT max(seq) FROM calls WHERE key = cut.key)) ORDER BY seq";
    const char *state = service->config.caller.state;
    if (session_store_recover(&service->call_store, state, err) < 0 ||
        late_recover(&service->call_store, state, err) < 0 || mark_interrupted(service, err) < 0)
        return -1;
    AUTO_JSON json_t *rows =
        db_rows(&service->call_store.db, unfinished, json_pack("{si}", "attempts", JOB_ATTEMPTS_MAX), err);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (member_is(row, "state", "committing"))
            resume_commit(service, row);
        else
            run_again(service, row);
    }
    return rows ? remove_stale_rerun_files(service, err) : -1;
}
