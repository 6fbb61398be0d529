/* The gateway's open questions: sends each to whoever can answer, and gives each exactly one decision. */
#pragma once

#include "sandbox/supervisor/streams.h"

struct open_question {
    struct question asked;
    unsigned long number; /* 0: this slot is free */
    uint64_t deadline_us;
};

/* Set the first group of fields. */
struct questions {
    struct events *events;
    uint64_t timeout_ms;
    bool may_prompt, relays_answers; /* as in struct call_request */
    bool has_client;                 /* or else: the owner passes answers to questions_answer */
    struct egress *egress;
    struct streams *streams; /* NULL in a session */
    void (*denied)(void *owner, const struct finding *finding);
    /* The person pressed Ctrl-C, or the log cannot be kept. */
    void (*cancel)(void *owner);
    void *owner;

    struct open_question *slots; /* QUESTION_LIMIT of them, from the first question on */
    struct open_question *shown; /* in the prompt */
    unsigned long count;
    struct watch timer, answers;
    struct prompt prompt;
    bool ended;
};

void questions_start(struct questions *questions, struct loop *loop);
/* ASKED has a slot within the limit, and terminated strings. False if that slot is taken. */
bool questions_add(struct questions *questions, const struct question *asked);
/* BY is where the user gave it, as in struct decision. An answer after the timeout finds no question. */
void questions_answer(struct questions *questions, const struct relayed_answer *answer, const char *by);
/* Gives the terminal back. The question is shown again on the loop's next iteration. */
void questions_hide(struct questions *questions);
/* The call is ending: denies those that are open, and all that come later. */
void questions_end(struct questions *questions);
/* Takes them off the loop, between its turns. */
void questions_stop(struct questions *questions, struct loop *loop);
