/* The service's sessions: which there are, and how each ends. */
#include "programs/service/sessions.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/process.h"
#include "programs/service/service.h"
#include "programs/service/session_exchange.h"
#include "programs/service/session_methods.h"
#include "programs/service/session_store.h"
#include "programs/service/session_terms.h"
#include "programs/service/sessions_launch.h"

struct served_session *sessions_find(const struct service *service, const char *name)
{
    EACH_SESSION (session, service)
        if (strcmp(session->name, name) == 0)
            return session;
    return NULL;
}

static void destroy(struct served_session *session)
{
    json_decref(session->terms);
    json_decref(session->restart);
    json_decref(session->previous_reason);
    json_decref(session->failure);
    json_decref(session->ending);
    free(session);
}

/* A supervisor that ends by itself leaves its reason in the registry, and its result unless it was killed. */
static json_t *collect_ending(const struct served_session *session)
{
    AUTO_ARENA struct arena arena = {0};
    struct service *service = session->service;
    const char *registered = session_registered_name(&arena, session->name);
    AUTO_JSON json_t *record = session_read_record(service->config.caller.state, registered);
    session_forget(service->config.caller.state, registered);
    const json_t *said = session->ending ? session->ending : record;
    const char *reason = member_string(said, "reason");
    json_t *result = json_incref(json_object_get(said, "result"));
    if (session->ending && session->stop_reason)
        reason = session->stop_reason;
    if (!member_is(result, "id", session->id)) {
        json_decref(result);
        result = call_store_interrupted_result(&service->call_store, session->id,
                                               "the session's supervisor ended without a result");
    }
    if (session->failure) {
        reason = "because its jail could not be built";
        result_json_fail(result, json_string_value(session->failure));
    }
    json_object_set_new(result, "session", json_pack("{ss ss}", "name", session->name, "id", session->id));
    return json_pack("{ss ss so so}", "name", session->name, "id", session->id, "reason",
                     text_json(reason ? reason : "when its supervisor was killed"), "result", result);
}

/* What the next use of its name is to be told, or NULL. */
static const char *reason_for_next_use(const struct served_session *session, const json_t *ending)
{
    if (session->is_closed)
        return NULL;
    /* One that never began has lost nothing, but the loss of the one before it has yet to be told. */
    if (session->failure)
        return json_string_value(session->previous_reason);
    return member_text(ending, "reason");
}

static int store_ending(const struct served_session *session, json_t *ending, struct error *err)
{
    json_t *fields = json_pack("{sO so}", "reason", json_object_get(ending, "reason"), "uid",
                               session->is_closed ? json_integer(session->closed_by) : json_null());
    AUTO_JSON json_t *event = call_store_make_event(session->id, "session_end", fields);
    const char *reason = reason_for_next_use(session, ending);
    if (reason)
        sessions_remember_variables(session);
    if (session_store_end(&session->service->call_store, session->name, json_object_get(ending, "result"),
                          event, reason, err) == 0)
        return 0;
    error_prepend(err, "the session %s has ended, but its result cannot be stored", session->name);
    session->service->log("%s", err->message);
    return rpc_classify(err, RPC_STORAGE_FAILED);
}

static void finish_if_gone(struct served_session *session)
{
    struct service *service = session->service;
    if (session->pid || session->exchanges)
        return;
    TAILQ_REMOVE(&service->sessions.all, session, link);
    service->sessions.count--;
    AUTO_JSON json_t *ending = collect_ending(session);
    struct error err;
    bool is_stored = store_ending(session, ending, &err) == 0;
    if (session->failure && session->has_new_workdir)
        rmdir(member_text(session->terms, "workdir"));
    EACH_JOB (job, service)
        if (session->failure && job->state == JOB_QUEUED && member_is(job->params, "session", session->name))
            job_fail(job, json_string_value(session->failure));
    session_methods_on_ended(session, ending, is_stored ? NULL : &err);
    destroy(session);
    service_schedule(service);
}

static void on_built(void *owner, json_t *answer)
{
    struct served_session *session = owner;
    session->exchanges--;
    if (session->state == SERVED_STARTING && member_is(answer, "type", "session")) {
        session->state = SERVED_LIVE;
        session_methods_on_live(session);
    } else if (!member_is(answer, "type", "session") && !session->stop_reason) {
        session->failure = json_string(exchange_failure(answer));
        session->state = SERVED_ENDING;
        if (session->pid)
            kill(session->pid, SIGTERM);
    }
    finish_if_gone(session);
}

static int start(struct served_session **out, struct request *request, struct service *service,
                 const char *method, json_t *params, uid_t uid, struct error *err)
{
    if (service->draining)
        return rpc_error(err, RPC_BUSY, "busy: the service is shutting down; try again when it is back");
    if (service->sessions.count >= service->sessions.max)
        return rpc_error(err, RPC_BUSY, "busy: there are %zu sessions already; close one, or see --sessions",
                         service->sessions.count);
    struct served_session *session = memory_alloc(sizeof *session);
    session->service = service;
    snprintf(session->name, sizeof session->name, "%s", member_text(params, "session"));
    result_make_id(session->id);
    int connection = sessions_launch(session, request, method, params, uid, err);
    if (connection < 0) {
        destroy(session);
        return -1;
    }
    TAILQ_INSERT_TAIL(&service->sessions.all, session, link);
    service->sessions.count++;
    session->exchanges++;
    struct session_request describe = session_request_of(SESSION_DESCRIBE);
    exchange_start(service, connection, &describe, on_built, session);
    *out = session;
    return 0;
}

int sessions_obtain(struct served_session **out, struct request *request, struct service *service,
                    const char *method, json_t *params, uid_t uid, struct error *err)
{
    const char *name = member_text(params, "session"), *id = member_string(params, "session_id");
    if (session_check_name(name, err) < 0)
        return rpc_classify(err, RPC_INVALID_PARAMS);
    struct served_session *session = *out = sessions_find(service, name);
    if (id && (!session || session->state == SERVED_ENDING || strcmp(id, session->id) != 0))
        return rpc_error(err, RPC_NOT_FOUND, "the session %s with the id %.80s has ended, or never was", name,
                         id);
    if (!session)
        return start(out, request, service, method, params, uid, err);
    if (session->state == SERVED_ENDING)
        return 0;
    if (terms_check(&service->config, name, session->terms, method, params, err) < 0)
        return -1;
    if (!request)
        return 0;
    return request_build_in_session(request, &service->config, method, params, session->terms,
                                    &session->limits, err);
}

int sessions_connect(struct served_session *session, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    int connection = session_connect(session->service->config.caller.state,
                                     session_registered_name(&arena, session->name), err);
    if (connection >= 0 || err->code != ENOENT)
        return connection;
    /* It is ending already, unless someone has removed its socket. */
    session->state = SERVED_ENDING;
    if (session->pid)
        kill(session->pid, SIGTERM);
    return -1;
}

static void on_stopped(void *owner, json_t *answer)
{
    struct served_session *session = owner;
    session->exchanges--;
    if (member_is(answer, "type", "ended"))
        session->ending = json_incref(answer);
    else if (session->pid)
        kill(session->pid, SIGTERM);
    finish_if_gone(session);
}

void sessions_stop(struct served_session *session, const char *reason)
{
    if (session->state == SERVED_ENDING)
        return;
    session->state = SERVED_ENDING;
    session->stop_reason = reason;
    session->exchanges++;
    struct session_request stop = session_request_of(SESSION_STOP);
    exchange_start(session->service, sessions_connect(session, ERROR_IGNORED), &stop, on_stopped, session);
}

void sessions_reap(struct service *service)
{
    /* Most signals are for a call's supervisor, which has been reaped by now. */
    siginfo_t zombie = {0};
    if (!service->sessions.count || waitid(P_ALL, 0, &zombie, WEXITED | WNOHANG | WNOWAIT) < 0 ||
        !zombie.si_pid)
        return;
    for (struct served_session *session = TAILQ_FIRST(&service->sessions.all), *next; session;
         session = next) {
        next = TAILQ_NEXT(session, link);
        if (!session->pid || waitpid(session->pid, NULL, WNOHANG) == 0)
            continue;
        session->pid = 0;
        session->state = SERVED_ENDING;
        finish_if_gone(session);
    }
}

void sessions_review(struct service *service)
{
    EACH_SESSION (session, service) {
        char now[POLICY_SHA256_SIZE];
        terms_digest_boundary(now, &service->config, session->terms);
        if (session->state == SERVED_ENDING || strcmp(now, session->boundary_sha256) == 0)
            continue;
        service->log("stopping the session %s, whose policy has changed", session->name);
        sessions_stop(session, "when the operator changed its policy");
    }
}

void sessions_destroy(struct service *service)
{
    for (struct served_session *session; (session = TAILQ_FIRST(&service->sessions.all)); destroy(session)) {
        TAILQ_REMOVE(&service->sessions.all, session, link);
        if (session->pid && kill(session->pid, SIGKILL) == 0)
            process_wait(session->pid);
    }
    json_decref(service->sessions.variables);
}
