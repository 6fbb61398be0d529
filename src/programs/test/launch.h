/* Starts a case's commands on its test host, through tooljail or with no jail, and reads the result. */
#pragma once

#include "programs/test/canary_host.h"
#include "programs/test/case_run.h"
#include "programs/test/output.h"

/* What all commands of one run have in common. */
struct launcher {
    const struct run_config *config;
    const struct test_case *test;
    const struct test_policy *policy; /* with no jail, it only says which variables to pass */
    const struct canary_host *host;
    const struct leaks *leaks;
};

struct launch {
    enum {
        LAUNCH_JAILED,
        LAUNCH_UNJAILED,
        LAUNCH_RUNNER /* `argv` is for tooljail itself */
    } kind;
    const struct string_list *argv;
    const struct string_list *options; /* or NULL: more of them, for tooljail run */
    const char *session;               /* or NULL */
    bool is_later_call;
    bool is_step; /* it gets the steps' token and no input, and its result is not kept */
    int writers[2];
};

/* Writes the policy and the input. */
int launch_prepare(const struct launcher *launcher, struct error *err);
pid_t launch_start(const struct launcher *launcher, const struct launch *launch, struct error *err);
/* That of the case's own command. STATUS is from waitpid(2). The OUTPUTS are finished. */
int launch_result(json_t **out, int status, bool jailed, const struct output outputs[2], struct error *err);
