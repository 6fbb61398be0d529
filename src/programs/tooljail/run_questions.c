/* Puts the questions of a session's call to our terminal. */
#include "programs/tooljail/run_questions.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"
#include "sandbox/session/request.h"

enum {
    PAUSE_RETRY_US = 10000
};

static void hide(struct run_questions *questions, const char *note)
{
    prompt_close(&questions->prompt, note);
    questions->timer.deadline_us = clock_now_us();
}

static void take_answer(struct run_questions *questions, enum prompt_answer answer)
{
    if (answer == PROMPT_PENDING)
        return;
    /* An `ask_id` is the call's id, a dot, and the question's number. */
    const char *dot = strrchr(member_text(json_array_get(questions->open, 0), "ask_id"), '.');
    struct decision decision = decision_of_prompt(answer);
    struct session_control control = {
        .kind = SESSION_ANSWER,
        .answer = {dot ? strtoull(dot + 1, NULL, 10) : 0, decision.uid, decision.allow, decision.by_user},
        .from_terminal = true};
    session_control_send(questions->connection, &control);
    json_array_remove(questions->open, 0);
    hide(questions, "");
    if (answer == PROMPT_INTERRUPTED) {
        json_array_clear(questions->open);
        questions->cancel(questions->owner);
    }
}

static void on_terminal(void *owner)
{
    struct run_questions *questions = owner;
    take_answer(questions, prompt_step(&questions->prompt));
}

static void on_timer(void *owner)
{
    struct run_questions *questions = owner;
    const json_t *first = json_array_get(questions->open, 0);
    bool is_quiet = streams_pause(questions->streams, first != NULL);
    if (!first || questions->prompt.watch.fd >= 0)
        return;
    if (!is_quiet) {
        questions->timer.deadline_us = clock_now_us() + PAUSE_RETRY_US;
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "allow the tool to %s %s ?", member_text(first, "op"), member_text(first, "target"));
    take_answer(questions, prompt_open(&questions->prompt, text.data, true));
}

void run_questions_start(struct run_questions *questions, struct loop *loop)
{
    questions->open = json_array();
    questions->timer = (struct watch){.fd = -1, .ready = on_timer, .owner = questions};
    questions->prompt.watch = (struct watch){.fd = -1, .ready = on_terminal, .owner = questions};
    loop_add(loop, &questions->timer);
    loop_add(loop, &questions->prompt.watch);
}

void run_questions_follow(struct run_questions *questions, json_t *event)
{
    if (member_is(event, "type", "ask")) {
        json_array_append(questions->open, event);
        questions->timer.deadline_us = clock_now_us();
    }
    for (size_t i = 0; member_is(event, "type", "decision") && i < json_array_size(questions->open); i++) {
        if (!member_is(json_array_get(questions->open, i), "ask_id", member_text(event, "ask_id")))
            continue;
        json_array_remove(questions->open, i);
        if (i == 0)
            hide(questions, "(no answer)");
    }
}

void run_questions_hide(struct run_questions *questions)
{
    hide(questions, "");
}

void run_questions_end(struct run_questions *questions)
{
    prompt_close(&questions->prompt, "(no answer)");
    streams_pause(questions->streams, false);
    json_decref(questions->open);
    questions->open = NULL;
}
