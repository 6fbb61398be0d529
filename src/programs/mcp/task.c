/* One tool call in flight: its request to the service, its progress, and its questions to the user. */
#include "programs/mcp/task.h"

#include <poll.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/memory.h"

enum {
    CALL_ID = 1,
    ANSWER_ID = 2,
    OPEN_ID = 3,
    PROGRESS_US = 1000000,
    RETRY_TIMEOUT_US = 600000000
};

static json_t *arguments_of(const struct task *task)
{
    return json_object_get(task->request.params, "arguments");
}

static json_t *params_of(const struct task *task)
{
    json_t *params = task->tool->translate(arguments_of(task));
    json_object_set_new(params, "policy", json_string(task->backend->policy));
    if (task->session)
        mcp_session_add_params(task->session, params);
    if (task->backend->flow)
        json_object_set_new(params, "workdir", text_json(task->backend->workdir));
    /* Without events, the service knows that nobody can be asked, and refuses at once. */
    if (task->can_elicit && strcmp(task->tool->method, "run") == 0 && !member_is_true(params, "background"))
        json_object_set_new(params, "events", json_true());
    return params;
}

static void send_call(const struct task *task)
{
    rpc_send(task->watch.fd, CALL_ID, task->tool->method, json_incref(task->params));
}

void task_set_request(struct task *task, const struct rpc_request *request, bool can_elicit)
{
    json_decref(task->request.params);
    task->request = rpc_hold(request);
    task->request.params = json_incref(request->params);
    task->can_elicit = can_elicit;
    task->timer.deadline_us = clock_now_us() + PROGRESS_US;
}

/* Frees RESULT. */
static void reply_with(struct task *task, json_t *result)
{
    message_reply(&task->request, result);
    rpc_release(&task->request);
}

/* Shows all that the approval covers. A model or a jail wrote that, so it is escaped, and comes last. */
static void add_question(struct buffer *out, const struct task *task, const json_t *ask)
{
    if (json_is_null(ask)) {
        AUTO_FREE char *arguments = json_dumps(arguments_of(task), JSON_PRESERVE_ORDER);
        buffer_printf(out, "Allow %s in %s, with these arguments?\n", task->tool->name,
                      task->backend->workdir);
        text_add_printable(out, arguments);
    } else {
        buffer_printf(out, "A running command needs a yes under %s. Allow this?\n%s ",
                      member_text(ask, "rule"), member_text(ask, "op"));
        text_add_printable(out, member_text(ask, "target"));
    }
}

/* A field that must be set, since some hosts accept a form with no fields without showing it. */
static json_t *elicitation(const struct task *task)
{
    AUTO_BUFFER struct buffer message = {0};
    add_question(&message, task, json_array_get(task->questions, 0));
    return json_pack("{so s{ss s{s{ss ss sb}} s[s]}}", "message", text_json(message.data), "requestedSchema",
                     "type", "object", "properties", "allow", "type", "boolean", "title", "Allow", "default",
                     false, "required", "allow");
}

/* The token is 128 random bits that only this task holds, so it cannot be forged, nor used twice. */
static void ask_user(struct task *task)
{
    snprintf(task->token, sizeof task->token, "%08x%08x%08x%08x", arc4random(), arc4random(), arc4random(),
             arc4random());
    if (!message_is_modern(&task->request)) {
        message_send(task->request.connection, task->token, "elicitation/create", elicitation(task));
        return;
    }
    reply_with(task, json_pack("{ss s{s{ss so}} ss}", "resultType", "input_required", "inputRequests",
                               "allow", "method", "elicitation/create", "params", elicitation(task),
                               "requestState", task->token));
    task->timer.deadline_us = clock_now_us() + RETRY_TIMEOUT_US;
}

/* Sends the client the result or the next question, if one is due. */
static void advance(struct task *task)
{
    if (!task->request.id)
        return;
    const json_t *question = json_array_get(task->questions, 0);
    if (task->outcome && !json_is_null(question)) {
        reply_with(task, json_incref(task->outcome));
        task_end(task);
    } else if (question && !*task->token) {
        ask_user(task);
    }
}

/* The service has decided it. A question that the user already sees stays, and its answer has no effect. */
static void drop_question(struct task *task, const json_t *decision)
{
    for (size_t i = *task->token ? 1 : 0; i < json_array_size(task->questions); i++)
        if (member_is(json_array_get(task->questions, i), "ask_id", member_text(decision, "ask_id")))
            json_array_remove(task->questions, i);
}

static void act(struct task *task)
{
    struct error err;
    if (task->tool->method)
        send_call(task);
    else if (!task->tool->follow(&task->reader, arguments_of(task), NULL, &err))
        task->outcome = tools_failure(err.message);
}

static void begin(struct task *task)
{
    if (task->tool->method)
        task->params = params_of(task);
    if (!task->tool->asks_first || !task->backend->needs_approval) {
        act(task);
        return;
    }
    task->outcome = tools_failure("Nothing was done: this call needs the user's approval.");
    if (task->can_elicit)
        json_array_append_new(task->questions, json_null());
}

static void handle_opened(struct task *task, const struct rpc_reply *reply)
{
    AUTO_BUFFER struct buffer problem = {0};
    if (mcp_session_check_opened(task->session, reply, task->restarts, &problem))
        begin(task);
    else
        task->outcome = tools_failure(buffer_text(&problem));
}

static void handle_result(struct task *task, json_t *result)
{
    struct error ignored;
    if (task->tool->follow && task->tool->follow(&task->reader, arguments_of(task), result, &ignored)) {
        task->result = json_incref(result);
        return;
    }
    task->outcome = task->tool->present(arguments_of(task), task->params, result);
    if (outcome_from_json(result) == OUTCOME_NEEDS_APPROVAL && task->can_elicit && !task->approval_asked)
        json_array_append_new(task->questions, json_null());
}

static void handle_message(struct task *task, const json_t *message)
{
    struct rpc_reply reply = rpc_unpack_reply(message);
    if (member_is(reply.event, "type", "ask"))
        json_array_append(task->questions, reply.event);
    if (member_is(reply.event, "type", "decision"))
        drop_question(task, reply.event);
    if (task->outcome || reply.id == ANSWER_ID || (!reply.result && !reply.error))
        return;
    if (reply.id == OPEN_ID) {
        handle_opened(task, &reply);
    } else if (reply.id >= JOB_FIRST_ID) {
        if (job_reader_take(&task->reader, &reply))
            task->outcome =
                task->tool->conclude(&task->reader, arguments_of(task), task->params, task->result);
    } else if (task->tool->revise && task->tool->revise(task->params, arguments_of(task), &reply)) {
        send_call(task);
    } else if (reply.error) {
        task->outcome = tools_failure(reply.reason);
    } else {
        handle_result(task, reply.result);
    }
}

static void on_service(void *owner)
{
    struct task *task = owner;
    bool is_open = rpc_inbox_read(&task->inbox, task->watch.fd);
    for (json_t *message; (message = rpc_inbox_take(&task->inbox)); json_decref(message))
        handle_message(task, message);
    if (!is_open) {
        fd_close(&task->watch.fd);
        if (!task->outcome)
            task->outcome = tools_failure("tooljail's service ended; this server's stderr may say why. "
                                          "The call may have had some of its effects.");
    }
    advance(task);
}

static void on_timer(void *owner)
{
    struct task *task = owner;
    if (!task->request.id) {
        task_end(task);
        return;
    }
    uint64_t now = clock_now_us();
    json_int_t seconds = (json_int_t)((now - task->started_us) / 1000000);
    json_t *token = message_meta(&task->request, "progressToken");
    if (token)
        message_send(task->request.connection, NULL, "notifications/progress",
                     json_pack("{sO sI so}", "progressToken", token, "progress", seconds, "message",
                               json_sprintf("%s, %lld s", *task->token ? "waiting for the user" : "running",
                                            seconds)));
    task->timer.deadline_us = now + PROGRESS_US;
}

void task_init(struct task *task, struct loop *loop, const struct mcp_backend *backend,
               struct mcp_session *session)
{
    *task = (struct task){.backend = backend,
                          .session = session,
                          .watch = {.fd = -1, .events = POLLIN, .ready = on_service, .owner = task},
                          .timer = {.fd = -1, .ready = on_timer, .owner = task}};
    loop_add(loop, &task->timer);
    loop_add(loop, &task->watch);
}

void task_start(struct task *task, const struct mcp_tool *tool, int socket)
{
    task->tool = tool;
    task->watch.fd = socket;
    task->started_us = clock_now_us();
    task->questions = json_array();
    if (!task->session) {
        begin(task);
        return;
    }
    task->reader = (struct job_reader){.session = task->session, .socket = socket};
    task->restarts = task->session->restarts;
    rpc_send(socket, OPEN_ID, "session_open", mcp_session_open_params(task->session));
}

bool task_awaits(const struct task *task, const json_t *token)
{
    if (!*task->token || json_string_length(token) != sizeof task->token - 1)
        return false;
    int difference = 0;
    for (size_t i = 0; i < sizeof task->token - 1; i++)
        difference |= task->token[i] ^ json_string_value(token)[i];
    return !difference;
}

void task_answer(struct task *task, const json_t *reply)
{
    bool allow = member_is(reply, "action", "accept") &&
                 json_is_true(json_object_get(json_object_get(reply, "content"), "allow"));
    AUTO_JSON json_t *ask = json_incref(json_array_get(task->questions, 0));
    json_array_remove(task->questions, 0);
    task->token[0] = '\0';
    task->approval_asked |= json_is_null(ask);
    if (json_is_null(ask) && allow && task->watch.fd >= 0) {
        json_decref(task->outcome);
        task->outcome = NULL;
        json_object_set_new(task->params, "approved", json_true());
        act(task);
    } else if (!task->outcome) {
        rpc_send(task->watch.fd, ANSWER_ID, "answer",
                 json_pack("{sO sb}", "ask_id", json_object_get(ask, "ask_id"), "allow", allow));
    }
    advance(task);
}

void task_ask_again(struct task *task)
{
    task->token[0] = '\0';
    advance(task);
}

void task_end(struct task *task)
{
    if (task->request.id)
        rpc_release(&task->request);
    if (*task->token && !message_is_modern(&task->request))
        message_send(task->request.connection, NULL, "notifications/cancelled",
                     json_pack("{ss}", "requestId", task->token));
    if (task->watch.fd >= 0 && task->result && !task->outcome)
        job_reader_abandon(&task->reader);
    job_reader_free(&task->reader);
    fd_close(&task->watch.fd);
    task->timer.deadline_us = 0;
    rpc_inbox_clear(&task->inbox);
    json_decref(task->request.params);
    json_decref(task->params);
    json_decref(task->result);
    json_decref(task->questions);
    json_decref(task->outcome);
    *task = (struct task){
        .backend = task->backend, .session = task->session, .watch = task->watch, .timer = task->timer};
}
