/* Holds a connection or a request until the supervisor relays someone's answer. */
#pragma once

#include <sys/queue.h>

#include "sandbox/gateway/events.h"
#include "sandbox/gateway/reporter.h"

/* Its owner embeds it, zeroed, and calls hold_cancel before freeing it. */
struct hold {
    struct holds *all; /* NULL unless it awaits an answer */
    struct question question;
    void (*answered)(void *owner, bool allow);
    void *owner;
    TAILQ_ENTRY(hold) link;
};

struct holds {
    struct reporter *reporter;
    struct {
        bool taken;        /* until the answer comes, or the next question here would get it */
        struct hold *hold; /* NULL once canceled */
    } places[QUESTION_LIMIT];
    TAILQ_HEAD(, hold) waiting;
    struct event advance;
    bool closed;
};

void holds_init(struct holds *out, struct event_base *base, struct reporter *reporter);
/*
 * Asks whether OP, as in "connect", may go to TARGET, as the policy key RULE demands. ANSWERED is called
 * once, from the loop. The supervisor logs the decision, and a denial as a violation.
 */
void hold_start(struct hold *hold, struct holds *holds, const char *op, const char *target, const char *rule,
                void (*answered)(void *owner, bool allow), void *owner);
/* ANSWERED will not be called. Takes a hold that awaits nothing, too. */
void hold_cancel(struct hold *hold);
/* The supervisor's answer to the question at PLACE. */
void holds_answer(struct holds *holds, size_t place, bool allow);
/* No answer can come any more: all that is held, now or later, is denied. */
void holds_close(struct holds *holds);
