/* A session's shell: each command has a bash of its own, which starts from the state that the last left. */
#pragma once

#include <jansson.h>

enum shell_use {
    SHELL_COMMAND, /* the only one whose changes to the state last */
    SHELL_JOB,
    SHELL_TERMINAL_JOB
};

/* The params of `run` for the `command` and `cwd` among a tool's ARGUMENTS. */
json_t *shell_params(const json_t *arguments, enum shell_use use);
