/* How the input of `tooljail call` reaches the tool: whole, in the request, or as the tool reads it. */
#pragma once

#include "programs/tooljail/call_session.h"

/* Completes the request with one of those two ways. */
int call_stdin_choose(struct call_session *session, struct error *err);
/*
 * The way depends on timing, so a request that was refused for its key may differ from the earlier one in
 * that alone. Returns 1 if it has been changed to the same way.
 */
int call_stdin_follow_earlier(struct call_session *session, struct error *err);
/* Consumes stdin as far as RESULT says that the tool has read it, if the request had all of it. */
void call_stdin_consume(struct call_session *session, json_t *result);
