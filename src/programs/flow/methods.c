/* The methods of the program's socket. Most make a step of the request. */
#include "lib/policy/quantity.h"
#include "programs/flow/long_output.h"
#include "programs/flow/request_digest.h"
#include "programs/flow/run.h"

struct keyed_step {
    struct step *step;
    char digest[LEDGER_HASH_SIZE];
};

/* Holds REQUEST until STEP has its reply. WAITER says what the answer is to include. */
static void await(struct step *step, const struct rpc_request *request, struct step_waiter waiter)
{
    waiter.next = step->waiters;
    waiter.request = rpc_hold(request);
    step->waiters = memory_alloc(sizeof waiter);
    *step->waiters = waiter;
    if (step->done)
        program_socket_answer(&step->waiters, step_records(step)->reply);
}

/* CONTENT identifies the step, so the labels, which may differ on a resume, are kept out of it. */
static struct step *claim_step(const struct rpc_request *request, const struct step_type *type,
                               json_t *content, struct step_waiter waiter)
{
    AUTO_JSON json_t *labels = json_incref(json_object_get(request->params, "labels"));
    json_object_del(content, "labels");
    struct step *step = steps_submit(program_socket_run_of(request), type, request->method, content, labels);
    await(step, request, waiter);
    return step;
}

static int refuse_approval(const struct rpc_request *request, struct error *err)
{
    return rpc_error(err, RPC_NOT_PERMITTED,
                     "a program cannot give a person's yes; its run is suspended when one is needed, for "
                     "tooljail-flow approve %s",
                     program_socket_run_of(request)->history.id);
}

static int refuse_session(const struct rpc_request *request, struct error *err)
{
    return rpc_error(
        err, RPC_INVALID_PARAMS,
        "%s: a flow has no sessions, since a resumed run could not bring back their processes and "
        "their /tmp; keep what later steps need in the workdir",
        request->method);
}

static struct keyed_step *find_key(const struct program_socket *server, const char *key)
{
    const json_t *place = json_object_get(server->keys, key);
    return place ? &server->keyed.items[json_integer_value(place)] : NULL;
}

/* The program's key may be random, so it joins requests only until a restart. The service gets another. */
static int claim_keyed(const struct rpc_request *request, const char *key, struct step_waiter waiter,
                       struct error *err)
{
    struct run *run = program_socket_run_of(request);
    struct keyed_step fresh, *known = find_key(&run->server, key);
    AUTO_JSON json_t *content = json_copy(request->params);
    json_object_del(content, "labels");
    request_digest(fresh.digest, run->history.first, request->method, content);
    if (known && strcmp(known->digest, fresh.digest) != 0)
        return rpc_error(err, RPC_KEY_REUSED, "the key '%s' was used for another request", key);
    if (known) {
        waiter.is_repeat = true;
        await(known->step, request, waiter);
        return 0;
    }
    fresh.step = claim_step(request, &step_tool, content, waiter);
    json_object_set_new(run->server.keys, key, json_integer((json_int_t)run->server.keyed.count));
    LIST_ADD(&run->arena, &run->server.keyed, fresh);
    return 0;
}

/* For the methods that go on to the service, which checks the other params. */
static int handle_tool(const struct rpc_request *request, struct error *err)
{
    json_t *params = request->params, *approved = json_object_get(params, "approved");
    if (approved && !json_is_false(approved))
        return refuse_approval(request, err);
    if (member_is_true(params, "open_stdin"))
        return rpc_error(err, RPC_INVALID_PARAMS,
                         "open_stdin: a step is recognized by all of its input; send that with the request");
    if (json_object_get(params, "session") || json_object_get(params, "session_id"))
        return refuse_session(request, err);
    if (member_is_true(params, "background"))
        return rpc_error(
            err, RPC_INVALID_PARAMS,
            "background: a step is recorded with its result; send the next request without waiting");
    AUTO_JSON json_t *key = json_incref(json_object_get(params, "key"));
    if (key && !json_string_length(key))
        return rpc_error(err, RPC_INVALID_PARAMS, "key: expected a string that is not empty");
    struct step_waiter waiter = {.wants_events =
                                     member_is_true(params, "events") && strcmp(request->method, "run") == 0};
    json_object_del(params, "approved");
    json_object_del(params, "events");
    json_object_del(params, "key");
    if (key)
        return claim_keyed(request, json_string_value(key), waiter, err);
    claim_step(request, &step_tool, params, waiter);
    return 0;
}

static struct step *find_call(const struct run *run, const json_t *params)
{
    const struct keyed_step *keyed = find_key(&run->server, member_text(params, "key"));
    if (keyed || !*member_text(params, "id"))
        return keyed ? keyed->step : NULL;
    for (size_t number = run->steps.claimed.count - 1; number > 0; number--) {
        struct step *step = run->steps.claimed.items[number];
        const json_t *result =
            step && step->done ? json_object_get(step_records(step)->reply, "result") : NULL;
        if (json_object_get(result, "outcome") && member_is(result, "id", member_text(params, "id")))
            return step;
    }
    return NULL;
}

/* get, wait and cancel are not steps: a resumed program may poll a different number of times. */
static int handle_status(const struct rpc_request *request, struct error *err)
{
    struct step *step = find_call(program_socket_run_of(request), request->params);
    if (!step)
        return rpc_error(err, RPC_NOT_FOUND, "this run has made no call with that key or id");
    if (strcmp(request->method, "get") == 0 && !step->done)
        rpc_answer(request, json_pack("{ss ss sn}", "state", "running", "id", "", "result"));
    else
        await(step, request, (struct step_waiter){.wants_status = true});
    if (strcmp(request->method, "cancel") == 0)
        step_tool_cancel(step);
    return 0;
}

/* Not a step either: the call's recorded reply has the output. */
static int handle_read_output(const struct rpc_request *request, struct error *err)
{
    struct run *run = program_socket_run_of(request);
    const struct step *step = find_call(run, request->params);
    if (!step || !step->done)
        return rpc_error(err, RPC_NOT_FOUND, "this run has no finished call with that key or id");
    json_t *piece = long_output_read(&run->session->ledger, step_records(step)->reply, request->params, err);
    if (!piece)
        return -1;
    rpc_answer(request, piece);
    return 0;
}

static int handle_ask(const struct rpc_request *request, struct error *err)
{
    if (!*member_text(request->params, "question"))
        return rpc_error(err, RPC_INVALID_PARAMS, "ask takes a question, as a string");
    claim_step(request, &step_ask, request->params, (struct step_waiter){0});
    return 0;
}

static int handle_sleep(const struct rpc_request *request, struct error *err)
{
    json_t *given = json_object_get(request->params, "duration");
    uint64_t ms;
    if (!json_is_string(given) && !json_is_number(given))
        return rpc_error(err, RPC_INVALID_PARAMS,
                         "sleep takes a duration: seconds, or a string such as \"2h\"");
    AUTO_JSON json_t *seconds = json_sprintf("%.3f", json_number_value(given));
    if (quantity_parse_duration(&ms, json_string_value(json_is_string(given) ? given : seconds), err) < 0)
        return rpc_classify(err, RPC_INVALID_PARAMS);
    AUTO_JSON json_t *content = json_pack("{sI}", "duration_ms", (json_int_t)ms);
    claim_step(request, &step_sleep, content, (struct step_waiter){0});
    return 0;
}

static int handle_step(const struct rpc_request *request, struct error *err)
{
    (void)err;
    json_t *value = json_object_get(request->params, "value");
    AUTO_JSON json_t *content = json_pack("{ss}", "name", member_text(request->params, "name"));
    claim_step(request, &step_value, content, (struct step_waiter){0})->value =
        value ? json_incref(value) : json_null();
    return 0;
}

/* Not PARAM_WORDS, which refuses a NUL: a recorded step may have one, and a resume sends it again. */
static int handle_child(const struct rpc_request *request, struct error *err)
{
    const json_t *argv = json_object_get(request->params, "argv");
    size_t strings = 0;
    while (json_is_string(json_array_get(argv, strings)))
        strings++;
    if (!strings || strings < json_array_size(argv))
        return rpc_error(err, RPC_INVALID_PARAMS, "child takes argv, an array of strings");
    claim_step(request, &step_child, request->params, (struct step_waiter){0});
    return 0;
}

/* clang-format off */
#define LABELS {"labels", PARAM_ANY, false}

static const struct rpc_param any_params[] = {LABELS, {.kind = PARAM_ANY}};
static const struct rpc_param ask_params[] = {{"question", PARAM_BYTES, true}, LABELS, {0}};
static const struct rpc_param sleep_params[] = {{"duration", PARAM_ANY, true}, LABELS, {0}};
static const struct rpc_param step_params[] = {{"name", PARAM_BYTES, true}, {"value", PARAM_ANY, false}, LABELS, {0}};
static const struct rpc_param child_params[] = {{"argv", PARAM_ANY, true}, {"stdin", PARAM_BYTES, false}, LABELS, {0}};

const struct rpc_method flow_methods[] = {
    {"run",           any_params,   handle_tool,        false},
    {"put_file",      any_params,   handle_tool,        false},
    {"get_file",      any_params,   handle_tool,        false},
    {"list_files",    any_params,   handle_tool,        false},
    {"diff",          any_params,   handle_tool,        false},
    {"discard",       any_params,   handle_tool,        false},
    {"undo",          any_params,   handle_tool,        false},
    {"describe",      any_params,   handle_tool,        false},
    {"stats",         any_params,   handle_tool,        false},
    {"get",           any_params,   handle_status,      false},
    {"wait",          any_params,   handle_status,      false},
    {"cancel",        any_params,   handle_status,      false},
    {"read_output",   any_params,   handle_read_output, false},
    {"ask",           ask_params,   handle_ask,         false},
    {"sleep",         sleep_params, handle_sleep,       false},
    {"step",          step_params,  handle_step,        false},
    {"child",         child_params, handle_child,       false},
    {"answer",        any_params,   refuse_approval,    true},
    {"commit",        any_params,   refuse_approval,    true},
    {"redo",          any_params,   refuse_approval,    true},
    {"session_open",  any_params,   refuse_session,     false},
    {"session_close", any_params,   refuse_session,     false},
    {"session_list",  any_params,   refuse_session,     false},
    {"publish",       any_params,   refuse_session,     false},
    {"signal",        any_params,   refuse_session,     false},
    {"resize",        any_params,   refuse_session,     false},
    {0},
};
/* clang-format on */
