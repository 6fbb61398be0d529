/* A call in a session: its request to the supervisor, its signals and its terminal. */
#pragma once

#include "programs/service/job.h"
#include "programs/service/sessions.h"
#include "sandbox/session/protocol.h"

/* Sends the call, and makes `job->supervisor` its channels. Takes CONNECTION. EPIPE: the session has ended.
 */
int job_session_start(struct job *job, struct served_session *session, int connection,
                      const struct request *request, struct error *err);
void job_session_control(const struct job *job, struct session_control control);
/* The methods `signal` and `resize`. */
int job_session_signal(const struct rpc_request *rpc, struct error *err);
int job_session_resize(const struct rpc_request *rpc, struct error *err);
