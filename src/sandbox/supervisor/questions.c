/* The gateway's open questions: sends each to whoever can answer, and gives each exactly one decision. */
#include "sandbox/supervisor/questions.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

enum {
    PAUSE_RETRY_US = 10000
};

static struct ask ask_of(const struct open_question *question)
{
    return (struct ask){question->number, question->asked.op, question->asked.target, question->asked.rule};
}

static const char *explain_denial(struct decision decision)
{
    if (decision.by_user)
        return "it needed a yes, and the answer was no";
    if (strcmp(decision.by, "timeout") == 0)
        return "it needed a yes, and no answer came within ask_timeout";
    if (strcmp(decision.by, "end") == 0)
        return "it needed a yes, and the call ended first";
    return "it needed a yes, and there was nobody to ask";
}

static void hide(struct questions *questions, const char *note)
{
    prompt_close(&questions->prompt, note);
    questions->shown = NULL;
    questions->timer.deadline_us = clock_now_us();
}

/* The log comes first, so that nothing is allowed without a record. */
static void decide(struct questions *questions, struct open_question *question, struct decision decision)
{
    struct ask ask = ask_of(question);
    if (question == questions->shown)
        hide(questions, decision.by_user ? "" : "(no answer)");
    question->number = 0;
    bool logged = decision_log(questions->events, &ask, decision);
    if (!decision.allow) {
        struct finding finding;
        finding_set(&finding, BOUNDARY_NETWORK, ask.op, ask.target, ask.rule, explain_denial(decision));
        questions->denied(questions->owner, &finding);
    }
    egress_answer(questions->egress, question->asked.slot, logged && decision.allow);
    if (!logged)
        questions->cancel(questions->owner);
}

static void take_answer(struct questions *questions, enum prompt_answer answer)
{
    if (answer != PROMPT_PENDING)
        decide(questions, questions->shown, decision_of_prompt(answer));
    if (answer == PROMPT_INTERRUPTED) {
        questions_end(questions);
        questions->cancel(questions->owner);
    }
}

static void on_terminal(void *owner)
{
    struct questions *questions = owner;
    take_answer(questions, prompt_step(&questions->prompt));
}

void questions_answer(struct questions *questions, const struct relayed_answer *answer, const char *by)
{
    struct decision decision = answer->by_user ? (struct decision){answer->allow, by, true, answer->uid}
                                               : decision_of_prompt(PROMPT_NO_TERMINAL);
    for (size_t i = 0; questions->slots && i < QUESTION_LIMIT; i++)
        if (answer->number && questions->slots[i].number == answer->number)
            decide(questions, &questions->slots[i], decision);
}

static void on_answer(void *owner)
{
    struct questions *questions = owner;
    struct relayed_answer answer;
    if (recv(questions->answers.fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer)
        questions_answer(questions, &answer, "socket");
    else
        questions->answers.fd = -1;
}

static void resume_streams(const struct questions *questions)
{
    if (questions->streams)
        streams_pause(questions->streams, false);
}

static bool has_someone_to_ask(const struct questions *questions)
{
    return questions->has_client || questions->answers.fd >= 0 ||
           (questions->may_prompt && prompt_is_possible());
}

static void show(struct questions *questions, struct open_question *question)
{
    if (!streams_pause(questions->streams, true)) {
        questions->timer.deadline_us = clock_now_us() + PAUSE_RETRY_US;
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "allow the tool to %s %s ?", question->asked.op, question->asked.target);
    questions->shown = question;
    take_answer(questions, prompt_open(&questions->prompt, text.data, true));
}

/* All have one timeout, so it is also the first to expire. */
static struct open_question *oldest(const struct questions *questions)
{
    struct open_question *found = NULL;
    for (size_t i = 0; questions->slots && i < QUESTION_LIMIT; i++)
        if (questions->slots[i].number && (!found || questions->slots[i].number < found->number))
            found = &questions->slots[i];
    return found;
}

static void on_timer(void *owner)
{
    struct questions *questions = owner;
    struct open_question *first;
    while ((first = oldest(questions)) && first->deadline_us <= clock_now_us())
        decide(questions, first, decision_of_prompt(PROMPT_TIMEOUT));
    questions->timer.deadline_us = first ? first->deadline_us : 0;
    if (!first)
        resume_streams(questions);
    else if (questions->may_prompt && !questions->shown)
        show(questions, first);
}

void questions_start(struct questions *questions, struct loop *loop)
{
    questions->timer = (struct watch){.fd = -1, .ready = on_timer, .owner = questions};
    questions->prompt.watch = (struct watch){.fd = -1, .ready = on_terminal, .owner = questions};
    questions->answers = (struct watch){.fd = -1, .events = POLLIN, .ready = on_answer, .owner = questions};
    if (questions->relays_answers)
        questions->answers.fd = questions->events->fd;
    loop_add(loop, &questions->answers);
    loop_add(loop, &questions->timer);
    loop_add(loop, &questions->prompt.watch);
}

bool questions_add(struct questions *questions, const struct question *asked)
{
    struct open_question passing = {0}, *question = &passing;
    if (!questions->ended && !questions->slots)
        questions->slots = memory_alloc(QUESTION_LIMIT * sizeof *questions->slots);
    if (!questions->ended)
        question = &questions->slots[asked->slot];
    if (question->number)
        return false;
    uint64_t timeout_ms = questions->timeout_ms, now = clock_now_us();
    *question = (struct open_question){*asked, ++questions->count,
                                       timeout_ms == UNLIMITED ? UINT64_MAX : now + timeout_ms * 1000};
    struct ask ask = ask_of(question);
    if (!decision_log_ask(questions->events, &ask, timeout_ms) || questions->ended)
        decide(questions, question, (struct decision){.by = "end"});
    else if (!has_someone_to_ask(questions))
        decide(questions, question, decision_of_prompt(PROMPT_NO_TERMINAL));
    else
        questions->timer.deadline_us = now;
    return true;
}

void questions_hide(struct questions *questions)
{
    hide(questions, "");
}

void questions_end(struct questions *questions)
{
    questions->ended = true;
    for (struct open_question *first; (first = oldest(questions));)
        decide(questions, first, (struct decision){.by = "end"});
    resume_streams(questions);
    free(questions->slots);
    questions->slots = NULL;
}

void questions_stop(struct questions *questions, struct loop *loop)
{
    loop_remove(loop, &questions->answers);
    loop_remove(loop, &questions->timer);
    loop_remove(loop, &questions->prompt.watch);
}
