/* Holds a connection or a request until the supervisor relays someone's answer. */
#include "sandbox/gateway/hold.h"

#include <stdio.h>
#include <string.h>

static void on_advance(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct holds *holds = owner;
    for (size_t place = 0; place < QUESTION_LIMIT; place++) {
        struct hold *next = TAILQ_FIRST(&holds->waiting);
        if (next && !holds->places[place].taken) {
            TAILQ_REMOVE(&holds->waiting, next, link);
            holds->places[place].taken = true;
            holds->places[place].hold = next;
            next->question.place = place;
            reporter_send(holds->reporter,
                          &(struct report){.kind = REPORT_QUESTION, .question = next->question});
        }
        if (holds->closed)
            holds_answer(holds, place, false);
    }
}

void holds_init(struct holds *out, struct event_base *base, struct reporter *reporter)
{
    *out = (struct holds){.reporter = reporter};
    TAILQ_INIT(&out->waiting);
    evtimer_assign(&out->advance, base, on_advance, out);
}

void hold_start(struct hold *hold, struct holds *holds, const char *op, const char *target, const char *rule,
                void (*answered)(void *owner, bool allow), void *owner)
{
    static const char cut[] = " [cut short]";
    *hold = (struct hold){.all = holds, .answered = answered, .owner = owner};
    struct question *question = &hold->question;
    snprintf(question->op, sizeof question->op, "%s", op);
    snprintf(question->rule, sizeof question->rule, "%s", rule);
    /* Whoever answers must not take a part for the whole. */
    if (snprintf(question->target, sizeof question->target, "%s", target) >= (int)sizeof question->target)
        memcpy(question->target + sizeof question->target - sizeof cut, cut, sizeof cut);
    TAILQ_INSERT_TAIL(&holds->waiting, hold, link);
    event_active(&holds->advance, EV_TIMEOUT, 0);
}

void hold_cancel(struct hold *hold)
{
    struct holds *holds = hold->all;
    if (!holds)
        return;
    if (holds->places[hold->question.place].hold == hold)
        holds->places[hold->question.place].hold = NULL;
    else
        TAILQ_REMOVE(&holds->waiting, hold, link);
    hold->all = NULL;
}

void holds_answer(struct holds *holds, size_t place, bool allow)
{
    if (place >= QUESTION_LIMIT || !holds->places[place].taken)
        return;
    struct hold *hold = holds->places[place].hold;
    holds->places[place].taken = false;
    event_active(&holds->advance, EV_TIMEOUT, 0);
    if (hold) {
        hold_cancel(hold);
        hold->answered(hold->owner, allow);
    }
}

void holds_close(struct holds *holds)
{
    holds->closed = true;
    event_active(&holds->advance, EV_TIMEOUT, 0);
}
