/* Requests to a session that have one answer, and its stop. */
#pragma once

#include <jansson.h>

#include "sandbox/session/request.h"

/* NAME is as it is registered. Returns the answer, or NULL. Fails with ENOENT unless the session is live. */
json_t *session_ask(const char *state, const char *name, const struct session_request *request,
                    struct error *err);
/*
 * Ends the session and forgets it, also if it has ended before, does not answer, or is of another version.
 * Returns its `name`, `id`, `reason` and `result`, which is null if it gave none; or NULL.
 */
json_t *session_ask_to_stop(const char *state, const char *name, struct error *err);
