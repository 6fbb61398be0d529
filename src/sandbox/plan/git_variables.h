/* The settings that GIT_CONFIG_COUNT, GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n give git. */
#pragma once

#include <jansson.h>

#include "sandbox/plan/git_config.h"

/* Copies those of ENVIRONMENT to VARIABLES, renumbered and without credentials. Returns them. */
struct git_config git_variables_pass(json_t *variables, struct arena *arena, char *const *environment);
