/* The methods session_open, session_close, session_list and publish. */
#pragma once

#include "programs/service/sessions.h"

int session_methods_open(const struct rpc_request *rpc, struct error *err);
int session_methods_close(const struct rpc_request *rpc, struct error *err);
int session_methods_list(const struct rpc_request *rpc, struct error *err);
int session_methods_publish(const struct rpc_request *rpc, struct error *err);

/* These go on with the requests that wait for SESSION. ENDING is the answer of session_close. */
void session_methods_on_live(struct served_session *session);
/* SESSION is no longer among the service's. STORAGE_ERROR is NULL if its result was stored. */
void session_methods_on_ended(struct served_session *session, json_t *ending,
                              const struct error *storage_error);
