/* Connections and requests that wait for approval, until the supervisor relays the answer. */
#pragma once

#include <sys/queue.h>

#include "sandbox/gateway/events.h"
#include "sandbox/gateway/reporter.h"

/* Its owner embeds it, zeroed, and calls pending_approval_cancel before freeing it. */
struct pending_approval {
    struct approval_queue *all; /* NULL unless it awaits an answer */
    struct reporter *reporter;
    struct question question;
    void (*answered)(void *owner, bool allow);
    void *owner;
    TAILQ_ENTRY(pending_approval) link;
};

struct approval_queue {
    struct {
        bool taken; /* until the answer comes, or the next question here would get it */
        struct pending_approval *approval; /* NULL once canceled */
    } slots[QUESTION_LIMIT];
    TAILQ_HEAD(, pending_approval) waiting;
    struct event advance;
    bool closed;
};

void approval_queue_init(struct approval_queue *out, struct event_base *base);
/*
 * Asks whether OP, as in "connect", may go to TARGET, as the policy key RULE demands. ANSWERED is called
 * once, from the loop. The supervisor logs the decision, and a denial as a violation.
 */
void pending_approval_start(struct pending_approval *approval, struct approval_queue *approvals,
                            struct reporter *reporter, const char *op, const char *target, const char *rule,
                            void (*answered)(void *owner, bool allow), void *owner);
/* ANSWERED will not be called. It need not be pending. */
void pending_approval_cancel(struct pending_approval *approval);
/* The supervisor's answer to the question in SLOT. */
void approval_queue_answer(struct approval_queue *approvals, size_t slot, bool allow);
/* No answer can come any more: every approval, pending or future, is denied. */
void approval_queue_close(struct approval_queue *approvals);
