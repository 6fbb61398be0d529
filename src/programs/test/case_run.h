/* One run of a case, on a test host of its own, and what was observed. */
#pragma once

#include <jansson.h>

#include "programs/test/case.h"

struct run_config {
    const char *runner, *probe; /* the paths of tooljail and of the probe */
    const char *state;          /* the caller's state directory */
    const char *cgroup;         /* or NULL */
    uint64_t repeat;
    bool host_root;
    bool in_session; /* each command is a later call of a session */
    int landlock_abi;
};

/*
 * Runs TEST under POLICY, or with no jail if that is NULL. *SEEN gets `leaks` (as in struct leaks),
 * `changed`, and `result`, which with no jail has only `exit_code` and `stderr`; and `failed_step`, in words,
 * if one did. With no TEST, it only builds the test host.
 */
int case_run_once(json_t **seen, const struct run_config *config, const struct test_case *test,
                  const struct test_policy *policy, struct error *err);
