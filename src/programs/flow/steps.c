/* Matches what a program asks for with what its run has recorded. */
#include "programs/flow/steps.h"

#include "lib/base/member.h"
#include "lib/db/withhold.h"
#include "lib/result/result.h"
#include "programs/flow/recorded.h"
#include "programs/flow/request_digest.h"
#include "programs/flow/run.h"

void steps_load(struct run *run)
{
    struct steps *steps = &run->steps;
    const struct ledger_run *history = &run->history;
    STAILQ_INIT(&steps->queued);
    steps->unclaimed = json_object();
    steps->unclaimed_count = history->steps.count;
    LIST_ADD(&run->arena, &steps->claimed, NULL);
    for (size_t number = history->steps.count; number > 0; number--) {
        const char *digest = member_text(history->steps.items[number - 1].request, "digest");
        if (!json_object_get(steps->unclaimed, digest))
            json_object_set_new(steps->unclaimed, digest, json_array());
        json_array_append_new(json_object_get(steps->unclaimed, digest), json_integer((json_int_t)number));
        LIST_ADD(&run->arena, &steps->claimed, NULL);
    }
    for (size_t i = 0; i < json_array_size(history->records); i++)
        if (member_is(json_array_get(history->records, i), "kind", "reply"))
            LIST_ADD(&run->arena, &steps->order, member_count(json_array_get(history->records, i), "step"));
}

const struct ledger_step *step_records(const struct step *step)
{
    return &step->run->history.steps.items[step->number - 1];
}

json_t *step_request(const struct step *step)
{
    return json_object_get(step_records(step)->request, "request");
}

/* Returns the number of the earliest unclaimed step that has REQUEST, which it claims for STEP; or 0. */
static size_t claim(struct step *step, const char *method, const json_t *request)
{
    struct steps *steps = &step->run->steps;
    char digest[LEDGER_HASH_SIZE];
    if (!steps->unclaimed_count)
        return 0;
    request_digest(digest, step->run->history.first, method, request);
    json_t *numbers = json_object_get(steps->unclaimed, digest);
    if (!json_array_size(numbers))
        return 0;
    size_t number = (size_t)json_integer_value(json_array_get(numbers, json_array_size(numbers) - 1));
    json_array_remove(numbers, json_array_size(numbers) - 1);
    steps->claimed.items[number] = step;
    steps->unclaimed_count--;
    return number;
}

static json_t *describe_request(const struct step *step, const char *method, json_t *kept, json_t *labels)
{
    const struct run *run = step->run;
    char digest[LEDGER_HASH_SIZE];
    request_digest(digest, run->history.first, method, kept);
    /* A model gets what the program wrote. What is executed must use this run's workdir, not the origin's. */
    json_t *request =
        step->type == &step_model ? json_incref(kept) : request_relocate(run->history.first, kept);
    json_t *key_id = withhold_finds_input(step->full_request) ? recorded_key_id(&run->session->key) : NULL;
    return json_pack("{ss ss ss ss so sO* so*}", "kind", "request", "type", step->type->name, "method",
                     method, "digest", digest, "request", request, "labels", labels, "key_id", key_id);
}

struct step *steps_submit(struct run *run, const struct step_type *type, const char *method, json_t *request,
                          json_t *labels)
{
    struct steps *steps = &run->steps;
    struct step *step = arena_alloc(&run->arena, sizeof *step);
    *step = (struct step){.run = run, .type = type};
    AUTO_JSON json_t *kept = recorded_request(run->history.first, &run->session->key, type->name, request);
    /* What 0.1.0 recorded has nothing withheld, and comes first in its run. */
    step->number = claim(step, method, request);
    if (!step->number && !json_equal(kept, request))
        step->number = claim(step, method, kept);
    if (step->number && step_records(step)->reply) {
        steps->ready++;
    } else {
        if (type != &step_model)
            step->full_request = request_relocate(run->history.first, request);
        if (!step->number)
            step->unrecorded = describe_request(step, method, kept, labels);
        STAILQ_INSERT_TAIL(&steps->queued, step, link);
    }
    run_schedule_update(run);
    return step;
}

static void deliver_reply(struct step *step)
{
    const json_t *reply = step_records(step)->reply;
    step->done = true;
    json_decref(step->full_request);
    step->full_request = NULL;
    if (step->model_call)
        model_call_answer(step->model_call, json_object_get(reply, "result"));
    step->model_call = NULL;
    program_socket_answer(&step->waiters, reply);
}

/* Programs act on the order of replies, as when they list results by which came first. */
static void deliver_recorded_replies(struct steps *steps)
{
    for (size_t i = steps->delivered; steps->ready && i < steps->order.count; i++) {
        struct step *step = steps->claimed.items[steps->order.items[i]];
        if (!step && !steps->unordered)
            return;
        if (step && !step->done) {
            deliver_reply(step);
            steps->ready--;
        }
        steps->delivered += step && i == steps->delivered;
    }
}

static int record_request(struct step *step)
{
    struct run *run = step->run;
    struct error why;
    if (session_check_budgets(run->session, &why) < 0) {
        run_halt(run, "over_budget", STATUS_OVER_BUDGET, why.message);
        return -1;
    }
    size_t number = run->history.steps.count + 1;
    json_object_set_new(step->unrecorded, "step", json_integer((json_int_t)number));
    if (run_record(run, json_pack("[O]", step->unrecorded)) < 0)
        return -1;
    step->number = number;
    LIST_ADD(&run->arena, &run->steps.claimed, step);
    json_decref(step->unrecorded);
    step->unrecorded = NULL;
    return 0;
}

/* If the run halts instead, the step stays queued. */
static void begin(struct step *step)
{
    struct run *run = step->run;
    if (run->session->replaying && !step->number && member_is(run->history.stop, "state", "succeeded")) {
        steps_diverge(run);
        return;
    }
    if (!step->number && !run->session->replaying && record_request(step) < 0)
        return;
    STAILQ_REMOVE(&run->steps.queued, step, step, link);
    if (run->session->replaying) {
        /* Without a number it is in no list, and is kept only to be freed. */
        if (!step->number)
            LIST_ADD(&run->arena, &run->steps.claimed, step);
        run->steps.waiting++;
        return;
    }
    step->busy = true;
    run->steps.busy++;
    step->type->start(step);
}

void steps_advance(struct run *run)
{
    struct steps *steps = &run->steps;
    deliver_recorded_replies(steps);
    while (!steps->unclaimed_count && !run->outcome.state && !STAILQ_EMPTY(&steps->queued))
        begin(STAILQ_FIRST(&steps->queued));
}

bool steps_are_blocked(const struct run *run)
{
    return run->steps.ready || !STAILQ_EMPTY(&run->steps.queued);
}

/* The missing requests may depend on an unfinished step, such as a reply that was partly streamed. */
void steps_time_out(struct run *run)
{
    struct step *step = STAILQ_FIRST(&run->steps.queued);
    while (step && !step->number)
        step = STAILQ_NEXT(step, link);
    if (run->steps.ready)
        run->steps.unordered = true;
    else if (step)
        begin(step);
    else
        steps_diverge(run);
}

/* The earliest unclaimed request, of METHOD if there is one; or NULL. */
static json_t *missed_request(const struct run *run, const char *method)
{
    json_t *found = NULL;
    for (size_t i = 0; i < run->history.steps.count; i++) {
        json_t *request = run->history.steps.items[i].request;
        if (run->steps.claimed.items[i + 1])
            continue;
        if (member_is(request, "method", method))
            return request;
        found = found ? found : request;
    }
    return found;
}

/* Withholds secrets again: the message goes into the ledger, and records of 0.1.0 withhold nothing. */
static json_t *shown_request(const struct run *run, const json_t *record)
{
    AUTO_JSON json_t *kept =
        recorded_request(run->history.first, &run->session->key, member_text(record, "type"),
                         json_object_get(record, "request"));
    json_object_del(kept, "caller_env");
    return request_relocate(run->history.first, kept);
}

static void add_request(struct buffer *out, const struct run *run, const json_t *record)
{
    AUTO_JSON json_t *request = shown_request(run, record);
    buffer_printf(out, "%s ", member_text(record, "method"));
    request_add_excerpt(out, request);
}

void steps_diverge(struct run *run)
{
    const struct step *step = STAILQ_FIRST(&run->steps.queued);
    while (step && step->number)
        step = STAILQ_NEXT(step, link);
    const json_t *now = step ? step->unrecorded : NULL,
                 *before = missed_request(run, member_text(now, "method"));
    AUTO_BUFFER struct buffer text = {0};
    if (before)
        buffer_printf(&text, "at step %llu, ", (unsigned long long)member_count(before, "step"));
    if (before && member_is(now, "method", member_text(before, "method"))) {
        AUTO_JSON json_t *was = shown_request(run, before);
        AUTO_JSON json_t *is = shown_request(run, now);
        buffer_printf(&text, "%s: ", member_text(now, "method"));
        request_add_difference(&text, was, is);
    } else {
        buffer_add_text(&text, before ? "the program had asked for " : "the program had ended");
        if (before)
            add_request(&text, run, before);
        buffer_add_text(&text, now ? ", and now asks for " : ", and has now ended without it");
        if (now)
            add_request(&text, run, now);
    }
    run_halt(run, "diverged", STATUS_REFUSED, text.data);
}

void steps_interrupt(struct run *run)
{
    for (size_t number = 1; number < run->steps.claimed.count; number++) {
        struct step *step = run->steps.claimed.items[number];
        if (step && step->busy && step->type->interrupt)
            step->type->interrupt(step);
    }
}

void step_defer(struct step *step, const struct error *err)
{
    step->busy = false;
    step->work = NULL;
    step->run->steps.busy--;
    if (err)
        run_fail(step->run, err);
    run_schedule_update(step->run);
}

static int record_result(struct step *step, const char *kind, json_t *fields)
{
    step_defer(step, NULL);
    json_object_update_new(fields, json_pack("{ss sI}", "kind", kind, "step", (json_int_t)step->number));
    return run_record(step->run, json_pack("[o]", fields));
}

int step_reply(struct step *step, json_t *fields)
{
    if (record_result(step, "reply", fields) < 0)
        return -1;
    deliver_reply(step);
    return 0;
}

void step_wait(struct step *step, json_t *fields)
{
    step->run->steps.waiting++;
    if (ledger_step_is_waiting(step_records(step))) {
        json_decref(fields);
        step_defer(step, NULL);
    } else {
        record_result(step, "wait", fields);
    }
}

static void release(struct step *step)
{
    json_decref(step->unrecorded);
    json_decref(step->value);
    json_decref(step->full_request);
    step->unrecorded = step->value = step->full_request = NULL;
    program_socket_answer(&step->waiters, NULL);
}

void steps_free(struct run *run)
{
    for (size_t i = 0; i < run->steps.claimed.count; i++)
        if (run->steps.claimed.items[i])
            release(run->steps.claimed.items[i]);
    for (struct step *step = STAILQ_FIRST(&run->steps.queued); step; step = STAILQ_NEXT(step, link))
        release(step);
    json_decref(run->steps.unclaimed);
}
