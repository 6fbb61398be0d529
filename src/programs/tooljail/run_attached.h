/* One call in a session, from its request to its result, with our streams, signals and terminal. */
#pragma once

#include "programs/tooljail/run.h"

/*
 * Sends the session's request on CONNECTION, and sets `session_result`, also if the session dies meanwhile.
 * After a failure nothing was run and no input was read. Its code is EPIPE if the session had ended.
 */
int run_attached(struct run_command *run, int connection, struct error *err);
