/* The steps that need nothing from outside: a question, a sleep, and a value. */
#include "lib/base/clock.h"
#include "lib/base/member.h"
#include "programs/flow/run.h"

static void start_ask(struct step *step)
{
    const struct ledger_step *records = step_records(step);
    const json_t *decision = records->decision;
    if (decision)
        step_reply(step,
                   json_pack("{s{sO sO? sO sO?}}", "result", "approved", json_object_get(decision, "allow"),
                             "answer", json_object_get(decision, "answer"), "by",
                             json_object_get(decision, "by"), "why", json_object_get(decision, "why")));
    else
        step_wait(step, json_pack("{ss ss}", "reason", "ask", "question",
                                  member_text(step_request(step), "question")));
}

const struct step_type step_ask = {.name = "ask", .start = start_ask};

static void on_woken(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct step *step = owner;
    event_free(step->work);
    step_reply(step, json_pack("{s{}}", "result"));
}

/* The time counts from the first request for it. A person's decision ends it early. */
static void start_sleep(struct step *step)
{
    const struct ledger_step *records = step_records(step);
    uint64_t due =
        member_count(records->request, "time_ms") + member_count(step_request(step), "duration_ms");
    uint64_t now = clock_unix_ms(), left = due > now && !records->decision ? due - now : 0;
    char time[TIMESTAMP_SIZE];
    if (left <= step->run->session->longest_sleep_ms) {
        step->work = evtimer_new(step->run->session->base, on_woken, step);
        evtimer_add(step->work,
                    (&(struct timeval){(time_t)(left / 1000), (suseconds_t)(left % 1000 * 1000)}));
    } else {
        step_wait(step, json_pack("{ss so sI}", "reason", "sleep", "question",
                                  json_sprintf("sleeping until %s", clock_format(time, due)), "due_ms",
                                  (json_int_t)due));
    }
}

static void interrupt_sleep(struct step *step)
{
    event_free(step->work);
    step_defer(step, NULL);
}

const struct step_type step_sleep = {.name = "sleep", .start = start_sleep, .interrupt = interrupt_sleep};

static void start_value(struct step *step)
{
    step_reply(step, json_pack("{s{sO}}", "result", "value", step->value));
}

const struct step_type step_value = {.name = "step", .start = start_value};
