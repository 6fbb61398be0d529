/* What network.c keeps for a call. */
#pragma once

#include "sandbox/supervisor/egress.h"
#include "sandbox/supervisor/questions.h"

struct session_call_network {
    struct call_mark mark; /* its `number` is 0 where no observer sees the call's sockets */
    struct egress_call reports;
    struct questions questions; /* started by the first */
    bool has_ended;             /* its command has */
    bool is_settling;           /* REPORT_SETTLED is awaited */
    bool is_final;              /* it had no process left when that was asked for */
    uint64_t asked_us;          /* the time of that */
};
