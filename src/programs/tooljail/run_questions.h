/* Puts the questions of a session's call to our terminal, one at a time. The session keeps their timeouts. */
#pragma once

#include "sandbox/supervisor/streams.h"

/* Set the first group of fields. */
struct run_questions {
    int connection;
    struct streams *streams;
    void (*cancel)(void *owner); /* the person pressed Ctrl-C */
    void *owner;

    json_t *open; /* the `ask` events, oldest first; the prompt shows that one */
    struct watch timer;
    struct prompt prompt;
};

void run_questions_start(struct run_questions *questions, struct loop *loop);
/* EVENT is any of the call's. */
void run_questions_follow(struct run_questions *questions, json_t *event);
/* Gives the terminal back. The question is shown again on the loop's next iteration. */
void run_questions_hide(struct run_questions *questions);
void run_questions_end(struct run_questions *questions);
