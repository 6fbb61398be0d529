/* The methods session_open, session_close, session_list and publish. */
#include "programs/service/session_methods.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/service/service.h"
#include "programs/service/session_exchange.h"
#include "programs/service/session_store.h"
#include "programs/service/session_terms.h"

/* A request that waits for a supervisor. It names its session, which may end in the meantime. */
struct session_waiter {
    struct session_waiter *next;
    struct service *service;
    struct rpc_request rpc; /* with its params */
    char id[RESULT_ID_SIZE];
    bool created;  /* session_open: it has started the session */
    json_t *names; /* session_list: those that have yet to be described */
    json_t *terms; /* session_close: with the workdir to remove */
    json_t *answer;
    struct service_child remover;
    struct buffer failure; /* the remover's, or why a live session could not be asked */
};

static struct session_waiter *hold(const struct rpc_request *rpc)
{
    struct session_waiter *waiter = memory_alloc(sizeof *waiter);
    *waiter = (struct session_waiter){.service = client_of(rpc)->service, .rpc = rpc_hold(rpc)};
    waiter->rpc.params = json_incref(rpc->params);
    return waiter;
}

static void release(struct session_waiter *waiter)
{
    json_decref(waiter->rpc.params);
    json_decref(waiter->names);
    json_decref(waiter->terms);
    json_decref(waiter->answer);
    buffer_free(&waiter->failure);
    rpc_release(&waiter->rpc);
    free(waiter);
}

static void await(struct served_session *session, struct session_waiter *waiter)
{
    struct session_waiter **last = &session->waiters;
    while (*last)
        last = &(*last)->next;
    *last = waiter;
}

static void ask(struct served_session *session, struct session_request request, exchange_done *done,
                struct session_waiter *waiter)
{
    memcpy(waiter->id, session->id, sizeof waiter->id);
    struct error err;
    int connection = sessions_connect(session, &err);
    if (connection < 0 && err.code != ENOENT)
        buffer_add_text(&waiter->failure, err.message);
    exchange_start(session->service, connection, &request, done, waiter);
}

/* The session that WAITER has asked, or NULL if that is gone. */
static struct served_session *asked_session(const struct session_waiter *waiter)
{
    EACH_SESSION (session, waiter->service)
        if (strcmp(session->id, waiter->id) == 0)
            return session;
    return NULL;
}

/* NULL unless ANSWER is a description. */
static json_t *description_of(const struct served_session *session, json_t *answer)
{
    if (!session || !member_is(answer, "type", "session"))
        return NULL;
    json_t *description = json_copy(json_object_get(answer, "session"));
    json_object_del(description, "pid");
    json_object_set_new(description, "name", json_string(session->name));
    return description;
}

static void open_again(struct session_waiter *waiter)
{
    struct error err;
    if (session_methods_open(&waiter->rpc, &err) < 0)
        rpc_refuse(&waiter->rpc, err.code, NULL, "%s", err.message);
}

static json_t *take_restart_notices(struct served_session *session)
{
    AUTO_JSON json_t *message = session->restart;
    session->restart = NULL;
    if (!message)
        return json_array();
    struct notice notice = {.kind = "session_restarted", .message = json_string_value(message)};
    return json_pack("[o]", notice_to_json(&notice));
}

static void on_opened(void *owner, json_t *answer)
{
    struct session_waiter *waiter = owner;
    struct served_session *session = asked_session(waiter);
    json_t *description = description_of(session, answer);
    if (session && exchange_came_too_late(answer))
        session->state = SERVED_ENDING;
    if (description) {
        json_object_update_new(description, json_pack("{sb so}", "created", waiter->created, "notices",
                                                      take_restart_notices(session)));
        rpc_answer(&waiter->rpc, description);
    } else if (!waiter->created && (!session || session->state == SERVED_ENDING)) {
        open_again(waiter);
    } else {
        rpc_refuse(&waiter->rpc, RPC_BUSY, NULL, "busy: %s; try again", exchange_failure(answer));
    }
    release(waiter);
}

int session_methods_open(const struct rpc_request *rpc, struct error *err)
{
    struct service_client *client = client_of(rpc);
    char name[RESULT_ID_SIZE];
    if (member_is_true(rpc->params, "fresh_workdir") && json_object_get(rpc->params, "workdir"))
        return rpc_error(err, RPC_INVALID_PARAMS, "give workdir or fresh_workdir, not both");
    if (client->service->draining) {
        queue_refuse_while_draining(rpc);
        return 0;
    }
    result_make_id(name);
    json_object_update_missing_new(rpc->params, json_pack("{ss}", "session", name));
    bool existed = sessions_find(client->service, member_text(rpc->params, "session")) != NULL;
    struct served_session *session;
    if (sessions_obtain(&session, NULL, client->service, rpc->method, rpc->params, client->uid, err) < 0)
        return -1;
    struct session_waiter *waiter = hold(rpc);
    waiter->created = !existed;
    if (session->state == SERVED_LIVE)
        ask(session, session_request_of(SESSION_DESCRIBE), on_opened, waiter);
    else
        await(session, waiter);
    return 0;
}

void session_methods_on_live(struct served_session *session)
{
    for (struct session_waiter *waiter; (waiter = session->waiters);) {
        session->waiters = waiter->next;
        ask(session, session_request_of(SESSION_DESCRIBE), on_opened, waiter);
    }
}

static int remove_workdir(void *argument)
{
    const struct session_waiter *waiter = argument;
    struct error err;
    if (!child_await(&(int){0}))
        return STATUS_REFUSED;
    if (terms_remove_workdir(waiter->terms, &waiter->service->config, &err) == 0)
        return 0;
    fd_write_all(CHANNEL_REPORTS, err.message, strlen(err.message));
    return STATUS_REFUSED;
}

static void on_remover_report(void *owner, enum child_channel channel, const char *bytes, size_t length)
{
    (void)channel;
    buffer_add(&((struct session_waiter *)owner)->failure, bytes, length);
}

static void refuse_removal(const struct session_waiter *waiter, const char *cause)
{
    rpc_refuse(&waiter->rpc, RPC_INTERNAL, json_incref(waiter->answer),
               "the session has ended, but its workdir was not removed: %s", cause);
}

static void on_removed(void *owner)
{
    struct session_waiter *waiter = owner;
    if (child_reap(&waiter->remover) == 0)
        rpc_answer(&waiter->rpc, json_incref(waiter->answer));
    else
        refuse_removal(waiter, waiter->failure.length ? waiter->failure.data : "its remover was killed");
    waiter->service->sessions.exchanges--;
    service_schedule(waiter->service);
    release(waiter);
}

/* Takes WAITER. A tree can be large, so a child removes it. */
static void answer_close(struct session_waiter *waiter, json_t *terms, json_t *ending)
{
    if (!member_is_true(waiter->rpc.params, "remove_workdir")) {
        rpc_answer(&waiter->rpc, json_incref(ending));
        release(waiter);
        return;
    }
    waiter->terms = json_incref(terms);
    waiter->answer = json_incref(ending);
    waiter->remover =
        (struct service_child){.received = on_remover_report, .ended = on_removed, .owner = waiter};
    struct error err;
    int control;
    pid_t pid = child_fork(remove_workdir, waiter, &control, &err);
    if (pid < 0 || child_adopt(&waiter->remover, waiter->service->events, pid, control, -1, &err) < 0) {
        refuse_removal(waiter, err.message);
        release(waiter);
        return;
    }
    waiter->service->sessions.exchanges++;
}

void session_methods_on_ended(struct served_session *session, json_t *ending,
                              const struct error *storage_error)
{
    for (struct session_waiter *waiter; (waiter = session->waiters);) {
        session->waiters = waiter->next;
        bool closes = strcmp(waiter->rpc.method, "session_close") == 0;
        if (closes && !storage_error) {
            answer_close(waiter, session->terms, ending);
            continue;
        }
        if (closes)
            rpc_refuse(&waiter->rpc, storage_error->code, json_incref(ending), "%s", storage_error->message);
        else if (session->failure)
            rpc_refuse(&waiter->rpc, RPC_INTERNAL, json_incref(ending),
                       "the session's jail cannot be built: %s", json_string_value(session->failure));
        else if (waiter->created)
            rpc_refuse(&waiter->rpc, RPC_NOT_FOUND, NULL, "the session ended %s, before it was ready",
                       member_text(ending, "reason"));
        else
            open_again(waiter);
        release(waiter);
    }
}

static int check_closing(const json_t *params, const char *id, const json_t *terms, struct error *err)
{
    const char *name = member_text(params, "session");
    if (!terms || (json_object_get(params, "session_id") && !member_is(params, "session_id", id)))
        return rpc_error(err, RPC_NOT_FOUND, "there is no session named '%.80s'%s", name,
                         terms ? " with that id" : "");
    if (member_is_true(params, "remove_workdir") && !terms_have_fresh_workdir(terms))
        return rpc_error(err, RPC_NOT_PERMITTED,
                         "remove_workdir: the workdir of the session %s is not one that fresh_workdir made",
                         name);
    return 0;
}

/* They would start the next session of that name. */
static void cancel_queued_calls(struct service *service, const char *name)
{
    EACH_JOB (job, service)
        if (job->state == JOB_QUEUED && member_is(job->params, "session", name))
            job_cancel(job);
}

static int close_ended(const struct rpc_request *rpc, const char *name, struct error *err)
{
    struct service *service = client_of(rpc)->service;
    AUTO_JSON json_t *row = NULL;
    if (session_store_find(&service->call_store, name, &row, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    if (check_closing(rpc->params, member_text(row, "id"), json_object_get(row, "terms"), err) < 0)
        return -1;
    if (session_store_forget(&service->call_store, name, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    json_object_del(service->sessions.variables, name);
    cancel_queued_calls(service, name);
    AUTO_JSON json_t *ending =
        json_pack("{ss sO sO sO}", "name", name, "id", json_object_get(row, "id"), "reason",
                  json_object_get(row, "reason"), "result", json_object_get(row, "result"));
    answer_close(hold(rpc), json_object_get(row, "terms"), ending);
    return 0;
}

int session_methods_close(const struct rpc_request *rpc, struct error *err)
{
    struct service_client *client = client_of(rpc);
    const char *name = member_text(rpc->params, "session");
    struct served_session *session = sessions_find(client->service, name);
    if (!session)
        return close_ended(rpc, name, err);
    if (check_closing(rpc->params, session->id, session->terms, err) < 0)
        return -1;
    session->is_closed = true;
    session->closed_by = client->uid;
    cancel_queued_calls(client->service, name);
    await(session, hold(rpc));
    sessions_stop(session, "when a client closed it");
    return 0;
}

static void list_next(struct session_waiter *waiter);

static void on_listed(void *owner, json_t *answer)
{
    struct session_waiter *waiter = owner;
    const struct served_session *session = asked_session(waiter);
    if (session && session->state == SERVED_LIVE && member_is(answer, "type", "error") &&
        !exchange_came_too_late(answer))
        buffer_add_text(&waiter->failure, exchange_failure(answer));
    /* A list without it would pass for the whole. */
    if (waiter->failure.length) {
        rpc_refuse(&waiter->rpc, RPC_BUSY, NULL, "busy: %s; try again", waiter->failure.data);
        release(waiter);
        return;
    }
    json_array_append_new(waiter->answer, description_of(session, answer));
    list_next(waiter);
}

/* One at a time, so that a list takes one descriptor however many sessions there are. */
static void list_next(struct session_waiter *waiter)
{
    while (json_array_size(waiter->names)) {
        struct served_session *session =
            sessions_find(waiter->service, json_string_value(json_array_get(waiter->names, 0)));
        json_array_remove(waiter->names, 0);
        if (session && session->state != SERVED_ENDING) {
            ask(session, session_request_of(SESSION_DESCRIBE), on_listed, waiter);
            return;
        }
    }
    rpc_answer(&waiter->rpc, json_pack("{sO}", "sessions", waiter->answer));
    release(waiter);
}

int session_methods_list(const struct rpc_request *rpc, struct error *err)
{
    (void)err;
    struct session_waiter *waiter = hold(rpc);
    waiter->names = json_array();
    waiter->answer = json_array();
    EACH_SESSION (session, waiter->service)
        json_array_append_new(waiter->names, json_string(session->name));
    list_next(waiter);
    return 0;
}

static void on_published(void *owner, json_t *answer)
{
    struct session_waiter *waiter = owner;
    struct served_session *session = asked_session(waiter);
    struct error err;
    AUTO_JSON json_t *ports =
        json_pack("{ss sO? sO?}", "host", "127.0.0.1", "port", json_object_get(answer, "port"), "host_port",
                  json_object_get(answer, "host_port"));
    AUTO_JSON json_t *event = call_store_make_event(waiter->id, "publish", json_copy(ports));
    json_object_set_new(event, "uid", json_integer(client_of(&waiter->rpc)->uid));
    if (!session || !member_is(answer, "type", "published")) {
        rpc_refuse(&waiter->rpc,
                   session && answer && !exchange_came_too_late(answer) ? RPC_NOT_PERMITTED : RPC_NOT_FOUND,
                   NULL, "%s", exchange_failure(answer));
    } else if (call_store_event(&waiter->service->call_store, waiter->id, event, &err) < 0) {
        /* As with a call, what cannot be put on record does not go on. */
        sessions_stop(session, "when the service could not store its record");
        rpc_refuse(&waiter->rpc, RPC_STORAGE_FAILED, NULL, "the session is stopped: %s", err.message);
    } else {
        rpc_answer(&waiter->rpc, json_incref(ports));
    }
    release(waiter);
}

int session_methods_publish(const struct rpc_request *rpc, struct error *err)
{
    struct service_client *client = client_of(rpc);
    struct served_session *session = sessions_find(client->service, member_text(rpc->params, "session"));
    uint64_t port = member_count(rpc->params, "port");
    if (port == 0 || port > UINT16_MAX)
        return rpc_error(err, RPC_INVALID_PARAMS, "port: expected a number from 1 to 65535");
    if (!session || session->state == SERVED_ENDING ||
        (json_object_get(rpc->params, "session_id") && !member_is(rpc->params, "session_id", session->id)))
        return rpc_error(err, RPC_NOT_FOUND, "the session '%.80s' has ended, or never was",
                         member_text(rpc->params, "session"));
    struct session_request request = session_request_of(SESSION_PUBLISH);
    request.options.port = (uint16_t)port;
    request.options.uid = client->uid;
    ask(session, request, on_published, hold(rpc));
    return 0;
}
