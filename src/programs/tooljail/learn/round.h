/* One round of `learn`: the command, under the draft so far, in a process of its own. */
#pragma once

#include <signal.h>

#include "programs/tooljail/learn/draft.h"
#include "sandbox/supervisor/call.h"

struct learn_round {
    const struct draft *draft;
    struct override_list overrides;
    struct call_request call; /* but for its policy and events */
    int input;                /* a file, which each round reads from its start */
    sigset_t stop_signals;    /* blocked by the caller, as SIGCHLD is; one of them cancels the round */
    sigset_t mask;            /* what the caller had blocked before */
    int stopped_by;           /* that signal, or 0 */
};

/* Sets *RESULT to the call's. All of the tool's output goes to stderr, and the workdir stays as it is. */
int round_run(json_t **result, struct learn_round *round, struct error *err);
