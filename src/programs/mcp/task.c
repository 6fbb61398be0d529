/* One tool call in flight: its request to the service, its progress, and its questions to the user. */
#include "programs/mcp/task.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/memory.h"

enum {
    CALL_ID = 1,
    ANSWER_ID = 2,
    PROGRESS_US = 1000000,
    RETRY_PATIENCE_US = 600000000
};

static json_t *arguments_of(const struct task *task)
{
    return json_object_get(task->request.params, "arguments");
}

static json_t *params_of(const struct task *task)
{
    json_t *params = task->tool->translate(arguments_of(task));
    json_object_set_new(params, "policy", json_string(task->backend->policy));
    if (task->backend->flow)
        json_object_set_new(params, "workdir", text_json(task->backend->workdir));
    /* Without events, the service knows that nobody can be asked, and refuses at once. */
    if (task->request.can_elicit && strcmp(task->tool->method, "run") == 0)
        json_object_set_new(params, "events", json_true());
    return params;
}

static void send_call(const struct task *task)
{
    wire_send(task->watch.fd, CALL_ID, task->tool->method, json_incref(task->params));
}

static void take_request(struct task *task, const struct client_request *request)
{
    json_decref(task->request.params);
    task->request = *request;
    json_incref(request->id);
    json_incref(request->params);
    task->timer.deadline_us = clock_now_us() + PROGRESS_US;
}

/* Frees RESULT. */
static void reply_with(struct task *task, json_t *result)
{
    client_reply(task->client, &task->request, result);
    json_decref(task->request.id);
    task->request.id = NULL;
}

/* All that the yes covers is shown, and a model or a jail wrote it: so it is escaped, and comes last. */
static void add_question(struct buffer *out, const struct task *task, const json_t *ask)
{
    if (json_is_null(ask)) {
        AUTO_FREE char *arguments = json_dumps(arguments_of(task), JSON_PRESERVE_ORDER);
        buffer_printf(out, "Allow %s in %s, with these arguments?\n", task->tool->name,
                      task->backend->workdir);
        text_add_printable(out, arguments);
    } else {
        buffer_printf(out, "A running command needs a yes under %s. Allow this?\n%s ", wire_text(ask, "rule"),
                      wire_text(ask, "op"));
        text_add_printable(out, wire_text(ask, "target"));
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
    if (!task->request.modern) {
        client_send(task->client, task->token, "elicitation/create", elicitation(task));
        return;
    }
    reply_with(task, json_pack("{ss s{s{ss so}} ss}", "resultType", "input_required", "inputRequests",
                               "allow", "method", "elicitation/create", "params", elicitation(task),
                               "requestState", task->token));
    task->timer.deadline_us = clock_now_us() + RETRY_PATIENCE_US;
}

/* Says whatever the client is owed next. */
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

/* The service has decided it without us. One that the user has already is left to be answered in vain. */
static void drop_question(struct task *task, const json_t *decision)
{
    for (size_t i = *task->token ? 1 : 0; i < json_array_size(task->questions); i++)
        if (wire_text_is(json_array_get(task->questions, i), "ask_id", wire_text(decision, "ask_id")))
            json_array_remove(task->questions, i);
}

static void take_message(struct task *task, const json_t *message)
{
    json_t *event = json_object_get(message, "params"), *result = json_object_get(message, "result");
    const json_t *error = json_object_get(message, "error");
    if (wire_text_is(event, "type", "ask"))
        json_array_append(task->questions, event);
    if (wire_text_is(event, "type", "decision"))
        drop_question(task, event);
    if (task->outcome || wire_count(message, "id") == ANSWER_ID || (!result && !error))
        return;
    if (task->tool->revise && task->tool->revise(task->params, arguments_of(task), message)) {
        send_call(task);
        return;
    }
    if (error)
        task->outcome = tools_failure(wire_text(error, "message"));
    else
        task->outcome = task->tool->present(arguments_of(task), task->params, result);
    if (wire_text_is(result, "outcome", "needs_approval") && task->request.can_elicit &&
        !task->approval_asked)
        json_array_append_new(task->questions, json_null());
}

static void on_service(void *owner)
{
    struct task *task = owner;
    ssize_t received = wire_read(&task->reader, task->watch.fd);
    size_t length;
    for (const char *line; (line = wire_next_line(&task->reader, &length));) {
        AUTO_JSON json_t *message = wire_parse(line, length, NULL);
        take_message(task, message);
    }
    if (received <= 0) {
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
    json_t *token = json_object_get(json_object_get(task->request.params, "_meta"), "progressToken");
    if (token)
        client_send(task->client, NULL, "notifications/progress",
                    json_pack("{sO sI so}", "progressToken", token, "progress", seconds, "message",
                              json_sprintf("%s, %lld s", *task->token ? "waiting for the user" : "running",
                                           seconds)));
    task->timer.deadline_us = now + PROGRESS_US;
}

void task_init(struct task *task, struct loop *loop, struct client *client, const struct backend *backend)
{
    *task = (struct task){.client = client,
                          .backend = backend,
                          .watch = {.fd = -1, .events = POLLIN, .ready = on_service, .owner = task},
                          .timer = {.fd = -1, .ready = on_timer, .owner = task}};
    loop_add(loop, &task->timer);
    loop_add(loop, &task->watch);
}

void task_start(struct task *task, const struct tool *tool, const struct client_request *request, int socket)
{
    task->tool = tool;
    task->watch.fd = socket;
    task->started_us = clock_now_us();
    task->questions = json_array();
    take_request(task, request);
    task->params = params_of(task);
    send_call(task);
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

void task_answer(struct task *task, const json_t *reply, const struct client_request *retry)
{
    bool allow = wire_text_is(reply, "action", "accept") &&
                 json_is_true(json_object_get(json_object_get(reply, "content"), "allow"));
    AUTO_JSON json_t *ask = json_incref(json_array_get(task->questions, 0));
    json_array_remove(task->questions, 0);
    task->token[0] = '\0';
    if (retry)
        take_request(task, retry);
    task->approval_asked |= json_is_null(ask);
    if (json_is_null(ask) && allow && task->watch.fd >= 0) {
        json_decref(task->outcome);
        task->outcome = NULL;
        json_object_set_new(task->params, "approved", json_true());
        send_call(task);
    } else if (!task->outcome) {
        wire_send(task->watch.fd, ANSWER_ID, "answer",
                  json_pack("{sO sb}", "ask_id", json_object_get(ask, "ask_id"), "allow", allow));
    }
    advance(task);
}

void task_ask_again(struct task *task, const struct client_request *retry)
{
    task->token[0] = '\0';
    take_request(task, retry);
    advance(task);
}

void task_end(struct task *task)
{
    if (task->request.id)
        client_settle(task->client, task->request.batch);
    if (*task->token && !task->request.modern)
        client_send(task->client, NULL, "notifications/cancelled",
                    json_pack("{ss}", "requestId", task->token));
    fd_close(&task->watch.fd);
    task->timer.deadline_us = 0;
    buffer_free(&task->reader.bytes);
    json_decref(task->request.id);
    json_decref(task->request.params);
    json_decref(task->params);
    json_decref(task->questions);
    json_decref(task->outcome);
    *task = (struct task){
        .client = task->client, .backend = task->backend, .watch = task->watch, .timer = task->timer};
}
