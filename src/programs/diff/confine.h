/* What tooljail-diff gives up before it reads a file that a tool wrote. */
#pragma once

#include "lib/base/error.h"

/*
 * Leaves it reading beneath the directories CHANGE and WORKDIR, whatever the modes, and writing to stdout and
 * stderr: no socket, process or exec. Only Landlock limits which files it can read, create or truncate.
 */
int confine_diff(int change, int workdir, struct error *err);
