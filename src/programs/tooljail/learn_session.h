/* The rounds of `tooljail learn`, and the questions between them. */
#pragma once

#include "programs/tooljail/learn/round.h"
#include "programs/tooljail/learn/survey.h"

struct learn_session {
    struct survey survey;
    struct proposals proposals;
    struct draft draft;
    struct round round;
    unsigned max_rounds;
    bool yes;
    bool tool_failed; /* in the latest round */
};

/* Returns the exit status. The draft then has a `verdict`, unless not even one round could run. */
int learn_session_run(struct learn_session *session);
