/* The methods of the program's socket: checks each request, and makes a step of it. */
#include "programs/flow/methods.h"

#include <string.h>

#include "lib/policy/quantity.h"
#include "lib/rpc/wire.h"
#include "programs/flow/likeness.h"
#include "programs/flow/long_output.h"
#include "programs/flow/run.h"

struct keyed_step {
    struct step *step;
    char digest[LEDGER_HASH_SIZE];
};

/* PARAMS is a copy with no nulls, and LABELS have been taken out of it. */
struct asking {
    struct run *run;
    struct ticket *ticket;
    const char *method;
    json_t *params, *labels;
};

static void await(struct step *step, struct ticket *ticket)
{
    ticket->next = step->tickets;
    step->tickets = ticket;
    if (step->done)
        door_answer(&step->tickets, step_records(step)->reply);
}

static struct step *take(const struct asking *asking, const struct step_type *type, json_t *request)
{
    struct step *step = steps_take(asking->run, type, asking->method, request, asking->labels);
    await(step, asking->ticket);
    return step;
}

static int refuse_approval(const struct asking *asking, struct error *err)
{
    return rpc_error(err, RPC_NOT_PERMITTED,
                     "a program cannot give a person's yes; its run is suspended when one is needed, for "
                     "tooljail-flow approve %s",
                     asking->run->history.id);
}

static struct keyed_step *find_key(const struct door *door, const char *key)
{
    const json_t *place = json_object_get(door->keys, key);
    return place ? &door->keyed.items[json_integer_value(place)] : NULL;
}

/* The program's key may be random, so it only joins requests of this one start. The service gets the step's.
 */
static int take_keyed(const struct asking *asking, const char *key, struct error *err)
{
    struct run *run = asking->run;
    struct keyed_step fresh, *known = find_key(&run->door, key);
    likeness_digest(fresh.digest, run->history.first, asking->method, asking->params);
    if (known && strcmp(known->digest, fresh.digest) != 0)
        return rpc_error(err, RPC_KEY_REUSED, "the key '%s' was used for another request", key);
    if (known) {
        asking->ticket->is_repeat = true;
        await(known->step, asking->ticket);
        return 0;
    }
    fresh.step = take(asking, &step_tool, asking->params);
    json_object_set_new(run->door.keys, key, json_integer((json_int_t)run->door.keyed.count));
    LIST_ADD(&run->arena, &run->door.keyed, fresh);
    return 0;
}

/* The service checks the rest. */
static int take_tool(const struct asking *asking, struct error *err)
{
    json_t *params = asking->params, *approved = json_object_get(params, "approved");
    if (approved && !json_is_false(approved))
        return refuse_approval(asking, err);
    if (json_is_true(json_object_get(params, "open_stdin")))
        return rpc_error(err, RPC_INVALID_PARAMS,
                         "open_stdin: a step is recognized by all of its input; send that with the request");
    AUTO_JSON json_t *key = json_incref(json_object_get(params, "key"));
    if (key && !json_string_length(key))
        return rpc_error(err, RPC_INVALID_PARAMS, "key: expected a string that is not empty");
    asking->ticket->wants_events =
        json_is_true(json_object_get(params, "events")) && strcmp(asking->method, "run") == 0;
    json_object_del(params, "approved");
    json_object_del(params, "events");
    json_object_del(params, "key");
    if (key)
        return take_keyed(asking, json_string_value(key), err);
    take(asking, &step_tool, params);
    return 0;
}

static struct step *find_call(const struct run *run, const json_t *params)
{
    const struct keyed_step *keyed = find_key(&run->door, wire_text(params, "key"));
    if (keyed || !*wire_text(params, "id"))
        return keyed ? keyed->step : NULL;
    for (size_t number = run->steps.claimed.count - 1; number > 0; number--) {
        struct step *step = run->steps.claimed.items[number];
        if (step && step->done &&
            json_object_get(json_object_get(step_records(step)->reply, "result"), "outcome") &&
            wire_text_is(json_object_get(step_records(step)->reply, "result"), "id", wire_text(params, "id")))
            return step;
    }
    return NULL;
}

/* These are no steps: how often a program polls is not part of its course. */
static int take_following(const struct asking *asking, struct error *err)
{
    struct step *step = find_call(asking->run, asking->params);
    struct ticket *ticket = asking->ticket;
    if (!step)
        return rpc_error(err, RPC_NOT_FOUND, "this run has made no call with that key or id");
    if (strcmp(asking->method, "get") == 0 && !step->done) {
        AUTO_JSON json_t *reply =
            json_pack("{s{ss ss sn}}", "result", "state", "running", "id", "", "result");
        door_answer(&ticket, reply);
        return 0;
    }
    ticket->wants_status = true;
    await(step, ticket);
    if (strcmp(asking->method, "cancel") == 0)
        step_tool_cancel(step);
    return 0;
}

/* No step either: the call's reply has it. */
static int take_read_output(const struct asking *asking, struct error *err)
{
    const struct step *step = find_call(asking->run, asking->params);
    if (!step || !step->done)
        return rpc_error(err, RPC_NOT_FOUND, "this run has no finished call with that key or id");
    json_t *piece =
        long_output_read(&asking->run->session->ledger, step_records(step)->reply, asking->params, err);
    if (!piece)
        return -1;
    AUTO_JSON json_t *reply = json_pack("{so}", "result", piece);
    struct ticket *ticket = asking->ticket;
    door_answer(&ticket, reply);
    return 0;
}

static int misfit(const struct asking *asking, const char *expected, struct error *err)
{
    return rpc_error(err, RPC_INVALID_PARAMS, "%s takes %s", asking->method, expected);
}

static int take_ask(const struct asking *asking, struct error *err)
{
    const char *question;
    if (json_unpack(asking->params, "{ss!}", "question", &question) < 0 || !*question)
        return misfit(asking, "a question, as a string", err);
    take(asking, &step_ask, asking->params);
    return 0;
}

static int take_sleep(const struct asking *asking, struct error *err)
{
    json_t *given;
    uint64_t ms;
    if (json_unpack(asking->params, "{so!}", "duration", &given) < 0 ||
        !(json_is_string(given) || json_is_number(given)))
        return misfit(asking, "a duration: seconds, or a string such as \"2h\"", err);
    AUTO_JSON json_t *text =
        json_is_string(given) ? json_incref(given) : json_sprintf("%.3f", json_number_value(given));
    if (quantity_parse_duration(&ms, json_string_value(text), err) < 0)
        return rpc_classify(err, RPC_INVALID_PARAMS);
    AUTO_JSON json_t *request = json_pack("{sI}", "duration_ms", (json_int_t)ms);
    take(asking, &step_sleep, request);
    return 0;
}

static int take_value(const struct asking *asking, struct error *err)
{
    const char *name;
    json_t *value = json_null();
    if (json_unpack(asking->params, "{ss s?o !}", "name", &name, "value", &value) < 0)
        return misfit(asking, "a name, as a string, and a value", err);
    AUTO_JSON json_t *request = json_pack("{ss}", "name", name);
    take(asking, &step_value, request)->value = json_incref(value);
    return 0;
}

static int take_child(const struct asking *asking, struct error *err)
{
    json_t *argv = NULL;
    const char *text;
    bool fits = json_unpack(asking->params, "{so s?s !}", "argv", &argv, "stdin", &text) == 0;
    for (size_t i = 0; fits && i < json_array_size(argv); i++)
        fits = json_unpack(json_array_get(argv, i), "s", &text) == 0;
    if (!fits || !json_array_size(argv))
        return misfit(asking, "argv, an array of strings, and may take stdin, a string, and labels", err);
    take(asking, &step_child, asking->params);
    return 0;
}

static const struct {
    const char *name;
    int (*take)(const struct asking *asking, struct error *err);
} methods[] = {
    {"run", take_tool},
    {"put_file", take_tool},
    {"get_file", take_tool},
    {"diff", take_tool},
    {"discard", take_tool},
    {"undo", take_tool},
    {"describe", take_tool},
    {"stats", take_tool},
    {"get", take_following},
    {"wait", take_following},
    {"cancel", take_following},
    {"ask", take_ask},
    {"sleep", take_sleep},
    {"step", take_value},
    {"child", take_child},
    {"answer", refuse_approval},
    {"commit", refuse_approval},
    {"redo", refuse_approval},
    {"read_output", take_read_output},
};

static bool are_labels(json_t *labels)
{
    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
        if (!json_is_string(json_object_iter_value(at)))
            return false;
    return !labels || json_is_object(labels);
}

int methods_take(struct run *run, struct ticket *ticket, const json_t *message, struct error *err)
{
    json_t *given = json_object_get(message, "params");
    if (given && !json_is_object(given) && !json_is_null(given) &&
        (!json_is_array(given) || json_array_size(given)))
        return rpc_error(err, RPC_INVALID_PARAMS, "params must be an object");
    AUTO_JSON json_t *params = json_object();
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        if (!json_is_null(json_object_iter_value(at)))
            json_object_set(params, json_object_iter_key(at), json_object_iter_value(at));
    AUTO_JSON json_t *labels = json_incref(json_object_get(params, "labels"));
    json_object_del(params, "labels");
    if (!are_labels(labels))
        return rpc_error(err, RPC_INVALID_PARAMS, "labels: expected an object of strings");
    for (size_t i = 0; i < COUNT(methods); i++)
        if (wire_text_is(message, "method", methods[i].name))
            return methods[i].take(&(struct asking){run, ticket, methods[i].name, params, labels}, err);
    return rpc_error(err, RPC_UNKNOWN_METHOD, "there is no method '%.80s'; see tooljail-flow(1)",
                     wire_text(message, "method"));
}
