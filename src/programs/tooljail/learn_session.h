/* The rounds of `tooljail learn`, and the questions between them. */
#pragma once

#include "programs/tooljail/learn/host_scan.h"
#include "programs/tooljail/learn/round.h"

struct learn_session {
    struct host_scan scan;
    struct proposals proposals;
    struct draft draft;
    struct learn_round round;
    unsigned max_rounds;
    bool yes;
    bool tool_failed; /* in the latest round */
};

/* Returns the exit status. The draft then has a `summary`, unless not even one round could run. */
int learn_session_run(struct learn_session *session);
