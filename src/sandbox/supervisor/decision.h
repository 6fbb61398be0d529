/* Logs a call's questions and their answers, as the events `ask` and `decision`. */
#pragma once

#include <sys/types.h>

#include "sandbox/supervisor/events.h"
#include "sandbox/supervisor/prompt.h"

/* `by` is a value from tooljail-result(5), as in "terminal" or "timeout". */
struct decision {
    bool allow;
    const char *by;
    bool by_user; /* if so, `uid` is theirs */
    uid_t uid;
};

/* NUMBER counts a call's questions: 0 is its approval. */
struct ask {
    unsigned long number;
    const char *op, *target, *rule;
};

/* An answer that the service relays. Without `by_user`, no client could be asked. */
struct relayed_answer {
    uint64_t number;
    uid_t uid;
    bool allow, by_user;
};

struct decision decision_of_prompt(enum prompt_answer answer);
/* Each is false if the event could not be written. Nothing may then be allowed. */
bool decision_log_ask(struct events *events, const struct ask *ask, uint64_t timeout_ms);
bool decision_log(struct events *events, const struct ask *ask, struct decision decision);
