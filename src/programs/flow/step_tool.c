/* A request to the service, as a step: what is sent, and when it has to wait for a person. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/db/withhold.h"
#include "lib/result/omission.h"
#include "lib/result/result.h"
#include "lib/rpc/codes.h"
#include "lib/rpc/output.h"
#include "programs/flow/long_output.h"
#include "programs/flow/run.h"
#include "programs/flow/service_request.h"

enum {
    INTERRUPTIONS_MAX = 3
};

struct tool_step;
typedef void reply_handler(struct tool_step *tool, const struct rpc_reply *reply);

struct tool_step {
    struct step *step;
    struct service_request request;
    reply_handler *on_reply; /* of the request in flight */
    const char *method;
    json_t *key;
    json_t *allowed; /* the waits to which a person has said yes */
    json_t *result, *diff;
    json_t *rest;     /* what the patch cannot hold; null if the service gave none */
    json_t *output;   /* see long_output.h */
    json_t *question; /* the `ask` event for which the call was canceled */
    int interruptions;
};

static bool is_call(const struct tool_step *tool)
{
    return !strcmp(tool->method, "run") || !strcmp(tool->method, "put_file") ||
           !strcmp(tool->method, "get_file") || !strcmp(tool->method, "list_files");
}

/* Frees TOOL, and returns its step. */
static struct step *free_tool(struct tool_step *tool)
{
    struct step *step = tool->step;
    service_request_close(&tool->request);
    json_decref(tool->key);
    json_decref(tool->allowed);
    json_decref(tool->result);
    json_decref(tool->diff);
    json_decref(tool->rest);
    json_decref(tool->output);
    json_decref(tool->question);
    free(tool);
    return step;
}

static void fail_as_refused(struct tool_step *tool, const struct rpc_reply *reply)
{
    struct error err;
    error_format(&err, 0, "the service refused step %zu: %s", tool->step->number, reply->reason);
    step_defer(free_tool(tool), &err);
}

static void on_answered(void *owner, const struct rpc_reply *reply, const struct error *err)
{
    struct tool_step *tool = owner;
    if (reply)
        tool->on_reply(tool, reply);
    else
        step_defer(free_tool(tool), err);
}

static void send_to_service(struct tool_step *tool, const char *method, json_t *params,
                            reply_handler *on_reply)
{
    tool->on_reply = on_reply;
    service_request_send(&tool->request, method, params);
}

static size_t count_allowed(const struct tool_step *tool, const char *reason)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(tool->allowed); i++)
        count += member_is(json_array_get(tool->allowed, i), "reason", reason);
    return count;
}

/* Whether a yes for REASON would run the call with something that the ledger does not show. */
static bool has_unseen_input(const struct step *step, const char *reason)
{
    return strcmp(reason, "commit") != 0 && withhold_finds_input(step->full_request);
}

/* As step_wait. */
static void wait_with_request(struct step *step, const char *reason, json_t *fields)
{
    struct error err;
    const char *ledger = step->run->session->run_dir.ledger;
    if (has_unseen_input(step, reason) &&
        pending_request_save(ledger, step_records(step)->request, step->full_request, &err) < 0) {
        json_decref(fields);
        step_defer(step, &err);
        return;
    }
    step_wait(step, fields);
}

static void wait_for_decision(struct tool_step *tool, const char *reason, const char *question)
{
    const json_t *request = step_request(tool->step), *argv = json_object_get(request, "argv");
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s:%s%s", question, argv ? "" : " ", argv ? "" : tool->method);
    for (size_t i = 0; i < (argv ? json_array_size(argv) : 1); i++) {
        buffer_add_text(&text, " ");
        text_add_shell_word(&text,
                            argv ? json_string_value(json_array_get(argv, i)) : member_text(request, "path"));
    }
    if (has_unseen_input(tool->step, reason))
        buffer_printf(&text, " (with variables or input: see tooljail-flow show --step %zu %s)",
                      tool->step->number, tool->step->run->history.id);
    json_t *fields =
        json_pack("{ss so sO sO* sO* sO*}", "reason", reason, "question", text_json(text.data), "result",
                  tool->result, "diff", tool->diff, "op", json_object_get(tool->question, "op"), "target",
                  json_object_get(tool->question, "target"));
    wait_with_request(free_tool(tool), reason, fields);
}

static json_int_t count_violations(const json_t *result)
{
    const json_t *violations = json_object_get(result, "violations");
    uint64_t count = member_count(result, "violations_dropped");
    for (size_t i = 0; i < json_array_size(violations); i++)
        count += member_count(json_array_get(violations, i), "count");
    return (json_int_t)count;
}

/* A fork has to know whether the call can have changed the workdir, and how. */
static const char *workdir_mode(const struct tool_step *tool)
{
    const json_t *policies = json_object_get(tool->request.service->description, "policies");
    const char *name = member_text(step_request(tool->step), "policy");
    if (json_is_object(json_object_get(tool->result, "changes")))
        return "staged";
    if (strcmp(tool->method, "get_file") == 0 || strcmp(tool->method, "list_files") == 0)
        return "read";
    return member_text(json_object_get(json_object_get(policies, *name ? name : "default"), "workdir"),
                       "mode");
}

static void finish_call(struct tool_step *tool);

static void on_description(struct tool_step *tool, const struct rpc_reply *reply)
{
    struct service_link *service = tool->request.service;
    json_decref(service->description);
    service->description = reply->result ? json_incref(reply->result) : json_object();
    finish_call(tool);
}

/* The service refuses a patch that is too large. That matters only to a fork. */
static void on_diff(struct tool_step *tool, const struct rpc_reply *reply)
{
    AUTO_BUFFER struct buffer note = {0};
    omission_add_note(&note, OMISSION_WHOLE_PATCH, 0, "all");
    tool->diff = reply->result ? json_incref(reply->result) : json_pack("{ss}", "text", note.data);
    finish_call(tool);
}

static void on_rest(struct tool_step *tool, const struct rpc_reply *reply)
{
    json_t *rest = json_object_get(reply->result, "rest");
    tool->rest = rest ? json_incref(rest) : json_null();
    finish_call(tool);
}

static void on_output(struct tool_step *tool, const struct rpc_reply *reply)
{
    struct ledger *ledger = &tool->step->run->session->ledger;
    struct error err;
    if (long_output_add(tool->output, tool->result, reply->result, ledger, &err) < 0)
        step_defer(free_tool(tool), &err);
    else
        finish_call(tool);
}

/* The whole output is fetched only for a program that asked for events. Returns params, or NULL. */
static json_t *next_output_request(struct tool_step *tool)
{
    for (const struct step_waiter *waiter = tool->step->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events)
            return long_output_next_request(tool->output, tool->result);
    return NULL;
}

/* Gathers what the record of a finished call needs, a request at a time, and then writes it. */
static void finish_call(struct tool_step *tool)
{
    const json_t *changes = json_object_get(tool->result, "changes");
    bool has_files = json_array_size(json_object_get(changes, "files"));
    bool pending = has_files && member_is(changes, "state", "pending");
    bool committed = has_files && member_is(changes, "state", "committed");
    json_t *params;
    if (!tool->diff && (pending || committed)) {
        send_to_service(tool, "diff", json_pack("{ss}", "id", member_text(changes, "id")), on_diff);
    } else if (!tool->rest && committed) {
        send_to_service(tool, "diff", json_pack("{ss sb}", "id", member_text(changes, "id"), "rest", true),
                        on_rest);
    } else if (pending && json_is_null(json_object_get(tool->result, "error"))) {
        wait_for_decision(tool, "commit", "commit the changes of");
    } else if (!*workdir_mode(tool) && !tool->request.service->description) {
        send_to_service(tool, "describe", json_object(), on_description);
    } else if ((params = next_output_request(tool))) {
        send_to_service(tool, "read_output", params, on_output);
    } else {
        json_t *fields = json_pack("{sO sI ss sO* sO*}", "result", tool->result, "violations",
                                   count_violations(tool->result), "mode", workdir_mode(tool), "diff",
                                   tool->diff, "rest", tool->rest);
        if (json_object_size(tool->output))
            json_object_set(fields, "output", tool->output);
        step_reply(free_tool(tool), fields);
    }
}

static bool has_outcome(const json_t *result, enum outcome outcome)
{
    return member_is(result, "outcome", outcome_names[outcome]);
}

static void mark_failed(json_t *result, json_t *message)
{
    if (!has_outcome(result, OUTCOME_INTERRUPTED))
        json_object_update_new(result, json_pack("{ss si}", "outcome", outcome_names[OUTCOME_SETUP_FAILED],
                                                 "exit_status", STATUS_REFUSED));
    json_object_set_new(result, "error", message);
}

static void send_request(struct tool_step *tool);

/* Under the same key, the service reruns a call that had no effect, and otherwise repeats the result. */
static void handle_interruption(struct tool_step *tool, bool is_same)
{
    if (!is_same && tool->interruptions++ < INTERRUPTIONS_MAX &&
        has_outcome(tool->result, OUTCOME_INTERRUPTED))
        send_request(tool);
    else
        wait_for_decision(tool, "interrupted",
                          "it was cut off, and may have had some of its effects; run it again");
}

static void handle_call_result(struct tool_step *tool, json_t *result)
{
    /* A resumed run must see the same result as one that was never interrupted. */
    output_unmark_replayed(result);
    bool is_same = member_is(tool->result, "id", member_text(result, "id"));
    bool canceled = has_outcome(result, OUTCOME_CANCELED) && !tool->step->canceled;
    json_decref(tool->result);
    tool->result = json_incref(result);
    if (has_outcome(result, OUTCOME_NEEDS_APPROVAL)) {
        wait_for_decision(tool, "approval", "allow the call");
    } else if (canceled && tool->question) {
        AUTO_JSON json_t *question =
            json_sprintf("it was stopped to ask; allow it to %s %s, and run it again",
                         member_text(tool->question, "op"), member_text(tool->question, "target"));
        wait_for_decision(tool, "network", json_string_value(question));
    } else if (canceled || has_outcome(result, OUTCOME_INTERRUPTED)) {
        handle_interruption(tool, is_same);
    } else {
        finish_call(tool);
    }
}

/* An error becomes the step's reply, unless it is about the service rather than the request. */
static void on_answer(struct tool_step *tool, const struct rpc_reply *reply)
{
    if (reply->code == RPC_INTERNAL || reply->code == RPC_KEY_REUSED ||
        (!reply->result && count_allowed(tool, "approval"))) {
        fail_as_refused(tool, reply);
    } else if (reply->result && is_call(tool)) {
        handle_call_result(tool, reply->result);
    } else {
        if (json_object_get(reply->result, "allow_approve"))
            json_object_set_new(reply->result, "allow_approve", json_false());
        step_reply(free_tool(tool), json_pack("{sO* sO*}", "result", reply->result, "error", reply->error));
    }
}

/* The service would resolve these against its root, which need not be the run's workdir. */
static void make_paths_absolute(json_t *params, const char *workdir)
{
    static const char *const names[] = {"workdir", "record", "replay"};
    AUTO_ARENA struct arena arena = {0};
    json_object_update_missing_new(params, json_pack("{ss}", "workdir", workdir));
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *given;
        if (json_unpack(params, "{ss}", names[i], &given) == 0)
            json_object_set_new(params, names[i], json_string(path_join(&arena, workdir, given)));
    }
}

static void send_request(struct tool_step *tool)
{
    const struct step *step = tool->step;
    const struct ledger_run *history = &step->run->history;
    json_t *params = json_copy(step->full_request);
    if (is_call(tool)) {
        json_t *labels = json_pack("{ss}", "flow", history->id);
        json_object_update_missing(labels, json_object_get(step_records(step)->request, "labels"));
        make_paths_absolute(params, member_text(history->first, "workdir"));
        /* Without events, the service would assume that nobody can answer a question. */
        json_object_update_new(params,
                               json_pack("{sO so so* so*}", "key", tool->key, "labels", labels, "approved",
                                         count_allowed(tool, "approval") ? json_true() : NULL, "events",
                                         strcmp(tool->method, "run") == 0 ? json_true() : NULL));
    }
    send_to_service(tool, tool->method, params, on_answer);
}

static void send_cancel(struct tool_step *tool)
{
    service_request_notify(&tool->request, "cancel", json_pack("{sO}", "key", tool->key));
}

/* A pending connection cannot wait for months, so the call ends, and a yes runs it again from its start. */
static void handle_question(struct tool_step *tool, json_t *event)
{
    for (size_t i = 0; i < json_array_size(tool->allowed); i++) {
        const json_t *wait = json_array_get(tool->allowed, i);
        if (member_is(wait, "op", member_text(event, "op")) &&
            member_is(wait, "target", member_text(event, "target"))) {
            service_request_notify(
                &tool->request, "answer",
                json_pack("{ss sb}", "ask_id", member_text(event, "ask_id"), "allow", true));
            return;
        }
    }
    if (!tool->question)
        tool->question = json_incref(event);
    send_cancel(tool);
}

static void on_event(void *owner, json_t *event)
{
    struct tool_step *tool = owner;
    if (member_is(event, "type", "ask") && !member_is(event, "op", "run"))
        handle_question(tool, event);
    else if (member_is(event, "type", "start") && tool->step->canceled)
        send_cancel(tool);
}

void step_tool_cancel(struct step *step)
{
    step->canceled = true;
    if (step->busy)
        send_cancel(step->work);
}

static void on_commit(struct tool_step *tool, const struct rpc_reply *reply)
{
    json_t *left = json_object_get(json_object_get(reply->error, "data"), "changes");
    if (reply->error && !left && reply->code != RPC_NOT_FOUND) {
        fail_as_refused(tool, reply);
        return;
    }
    if (reply->error)
        mark_failed(tool->result, text_json(reply->reason));
    if (reply->result || left)
        json_object_set(tool->result, "changes", reply->result ? reply->result : left);
    finish_call(tool);
}

static void apply_decision(struct tool_step *tool, const json_t *wait, const json_t *decision)
{
    bool allow = member_is_true(decision, "allow"), commit = member_is(wait, "reason", "commit");
    if (allow && !commit) {
        send_request(tool);
        return;
    }
    const char *why = member_text(decision, "why");
    tool->result = json_copy(json_object_get(wait, "result"));
    tool->diff = json_incref(json_object_get(wait, "diff"));
    if (!allow)
        mark_failed(tool->result,
                    json_sprintf("rejected by %s%s%s", member_text(decision, "by"), *why ? ": " : "", why));
    if (commit)
        send_to_service(tool, allow ? "commit" : "discard",
                        json_pack("{ss}", "id", member_text(json_object_get(tool->result, "changes"), "id")),
                        on_commit);
    else
        finish_call(tool);
}

static json_t *list_allowed(const struct step *step)
{
    const json_t *records = step->run->history.records;
    json_t *allowed = json_array(), *wait = NULL;
    for (size_t i = 0; step_records(step)->wait && i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (member_count(record, "step") != step->number)
            continue;
        if (member_is(record, "kind", "wait"))
            wait = record;
        else if (member_is_true(record, "allow"))
            json_array_append(allowed, wait);
    }
    return allowed;
}

static void start(struct step *step)
{
    const struct ledger_step *records = step_records(step);
    struct flow_session *session = step->run->session;
    if (ledger_step_is_waiting(records)) {
        wait_with_request(step, member_text(records->wait, "reason"), NULL);
        return;
    }
    if (records->decision)
        pending_request_remove(session->run_dir.ledger, records->request);
    struct tool_step *tool = step->work = memory_alloc(sizeof *tool);
    *tool = (struct tool_step){.step = step,
                               .request = {.service = &session->service,
                                           .base = session->base,
                                           .answered = on_answered,
                                           .notified = on_event,
                                           .owner = tool},
                               .method = member_text(records->request, "method"),
                               .output = json_object(),
                               .allowed = list_allowed(step)};
    /* No other step has that hash, in any ledger. Only a person's yes to run it again makes a new key. */
    tool->key = json_sprintf("flow-%s-%zu", member_text(records->request, "hash"),
                             count_allowed(tool, "network") + count_allowed(tool, "interrupted"));
    if (records->decision)
        apply_decision(tool, records->wait, records->decision);
    else
        send_request(tool);
}

const struct step_type step_tool = {.name = "tool", .start = start};
