/* One run of a case, in a room of its own, and what was seen of it. */
#pragma once

#include <jansson.h>

#include "programs/test/case.h"

struct trial_settings {
    const char *runner, *probe; /* the paths of tooljail and of the probe */
    const char *state;          /* the caller's state directory */
    const char *cgroup;         /* or NULL */
    uint64_t repeat;
    bool host_root;
    int landlock_abi;
};

/*
 * Runs TEST under POLICY, or with no jail if that is NULL. *SEEN gets `leaks` (as in struct leaks),
 * `changed`, and `result`, which with no jail has only `exit_code` and `stderr`. With no TEST, it only builds
 * the room.
 */
int trial_run(json_t **seen, const struct trial_settings *settings, const struct test_case *test,
              const struct room_policy *policy, struct error *err);
