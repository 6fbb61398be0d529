/* Connections and requests that wait for approval, until the supervisor relays the answer. */
#include "sandbox/gateway/pending_approval.h"

#include <stdio.h>
#include <string.h>

static void on_advance(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct approval_queue *approvals = owner;
    for (size_t slot = 0; slot < QUESTION_LIMIT; slot++) {
        struct pending_approval *next = TAILQ_FIRST(&approvals->waiting);
        if (next && !approvals->slots[slot].taken) {
            TAILQ_REMOVE(&approvals->waiting, next, link);
            approvals->slots[slot].taken = true;
            approvals->slots[slot].approval = next;
            next->question.slot = slot;
            reporter_send(next->reporter,
                          &(struct gateway_report){.kind = REPORT_QUESTION, .question = next->question});
        }
        if (approvals->closed)
            approval_queue_answer(approvals, slot, false);
    }
}

void approval_queue_init(struct approval_queue *out, struct event_base *base)
{
    *out = (struct approval_queue){0};
    TAILQ_INIT(&out->waiting);
    evtimer_assign(&out->advance, base, on_advance, out);
}

void pending_approval_start(struct pending_approval *approval, struct approval_queue *approvals,
                            struct reporter *reporter, const char *op, const char *target, const char *rule,
                            void (*answered)(void *owner, bool allow), void *owner)
{
    static const char cut[] = " [cut short]";
    *approval = (struct pending_approval){
        .all = approvals, .reporter = reporter, .answered = answered, .owner = owner};
    struct question *question = &approval->question;
    snprintf(question->op, sizeof question->op, "%s", op);
    snprintf(question->rule, sizeof question->rule, "%s", rule);
    /* Whoever answers must not take a part for the whole. */
    if (snprintf(question->target, sizeof question->target, "%s", target) >= (int)sizeof question->target)
        memcpy(question->target + sizeof question->target - sizeof cut, cut, sizeof cut);
    TAILQ_INSERT_TAIL(&approvals->waiting, approval, link);
    event_active(&approvals->advance, EV_TIMEOUT, 0);
}

void pending_approval_cancel(struct pending_approval *approval)
{
    struct approval_queue *approvals = approval->all;
    if (!approvals)
        return;
    if (approvals->slots[approval->question.slot].approval == approval)
        approvals->slots[approval->question.slot].approval = NULL;
    else
        TAILQ_REMOVE(&approvals->waiting, approval, link);
    approval->all = NULL;
}

void approval_queue_answer(struct approval_queue *approvals, size_t slot, bool allow)
{
    if (slot >= QUESTION_LIMIT || !approvals->slots[slot].taken)
        return;
    struct pending_approval *approval = approvals->slots[slot].approval;
    approvals->slots[slot].taken = false;
    event_active(&approvals->advance, EV_TIMEOUT, 0);
    if (approval) {
        pending_approval_cancel(approval);
        approval->answered(approval->owner, allow);
    }
}

void approval_queue_close(struct approval_queue *approvals)
{
    approvals->closed = true;
    event_active(&approvals->advance, EV_TIMEOUT, 0);
}
