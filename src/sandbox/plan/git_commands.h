/* What git runs automatically: the names of its hooks, and the settings that hold commands. Data only. */
#pragma once

#include "sandbox/plan/git_config.h"

/* Ends with NULL. */
extern const char *const git_hook_names[];

bool git_is_hook_name(const char *name);
/* Whether the value of ITEM is a command that ordinary use of git runs. An alias runs only when asked for. */
bool git_item_is_command(const struct git_item *item);
