/* One request to a session's supervisor that has one answer: to describe, to publish or to stop. */
#pragma once

#include <jansson.h>

#include "sandbox/session/request.h"

struct service;

/* ANSWER is the supervisor's last line, or NULL if it gave none. */
typedef void exchange_done(void *owner, json_t *answer);

/* Takes CONNECTION, which may be -1. Calls DONE exactly once, and never before it returns. */
void exchange_start(struct service *service, int connection, const struct session_request *request,
                    exchange_done *done, void *owner);
/* Whether ANSWER says that the session had begun to end by itself when the request came. */
bool exchange_came_too_late(const json_t *answer);
/* Why such an ANSWER is not the one that was asked for. */
const char *exchange_failure(const json_t *answer);
