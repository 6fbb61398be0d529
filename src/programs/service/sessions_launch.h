/* Starts a session of the service: chooses its terms, records it, and forks its supervisor. */
#pragma once

#include "programs/service/sessions.h"

/*
 * SESSION has its service, name and id. Fills in the rest, and returns the first connection to its
 * supervisor. Nothing starts unless PARAMS are good; as a call they are built as REQUEST. Fails with an
 * rpc_code.
 */
int sessions_launch(struct served_session *session, struct request *request, const char *method,
                    json_t *params, uid_t uid, struct error *err);
/* Keeps in memory what the store withholds of the terms of SESSION, which has ended, for the next one. */
void sessions_remember_variables(const struct served_session *session);
