/* What a call asks, and who decided it, as the events `ask` and `decision`. */
#pragma once

#include <sys/types.h>

#include "call/events.h"
#include "call/prompt.h"

/* `by` is a word of tooljail-result(5), as in "terminal" or "timeout". */
struct decision {
    bool allow;
    const char *by;
    bool by_person; /* then `uid` says which */
    uid_t uid;
};

/* NUMBER counts a call's questions: 0 is its approval. */
struct ask {
    unsigned long number;
    const char *op, *target, *rule;
};

struct decision decision_of_prompt(enum prompt_answer answer);
/* Each is false if the event could not be written. Nothing may then be allowed. */
bool decision_log_ask(struct events *events, const struct ask *ask, uint64_t timeout_ms);
bool decision_log(struct events *events, const struct ask *ask, struct decision decision);
