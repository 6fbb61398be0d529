/* The project's own scripts, which are read for the variables that they use. No wall depends on this. */
#pragma once

#include "sandbox/plan/command.h"

/* Whether the absolute PATH has the name and the place of one. */
bool scripts_is_own(const struct plan *plan, const char *path);
/*
 * Whether COMMAND looks as if it starts an interpreter, in a workdir that may have scripts. Only a trap shows
 * which of them that imports. PLAN has the command's environment.
 */
bool scripts_may_run(const struct command *command, const struct plan *plan);
