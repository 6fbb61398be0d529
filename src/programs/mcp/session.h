/* The server's session in its private service, and that session's jobs. */
#pragma once

#include "lib/rpc/client.h"
#include "programs/mcp/backend.h"
#include "programs/mcp/job.h"

/* Set the first two, and zero the rest. */
struct mcp_session {
    const char *name;
    struct mcp_backend *backend;
    char id[RESULT_ID_SIZE]; /* "" until the first tool call */
    unsigned restarts;
    struct mcp_job *jobs; /* those that the model has yet to see the end of */
    size_t job_count;
    unsigned last_number, last_lost_number; /* of any job; of the last before the latest restart */
};

/* For `session_open`, which precedes each tool call: it starts the session, or shows that it is the same. */
json_t *mcp_session_open_params(const struct mcp_session *session);
/*
 * Takes the REPLY to that. Returns false, with the words for the model in PROBLEM, if the call must not go
 * on: there is no session, or it is not the one that the call was made for, after RESTARTS restarts.
 */
bool mcp_session_check_opened(struct mcp_session *session, const struct rpc_reply *reply, unsigned restarts,
                              struct buffer *problem);
/* Makes PARAMS those of a call in this very session. */
void mcp_session_add_params(const struct mcp_session *session, json_t *params);
/* Ends the session, says on stderr what it has left, and frees SESSION. No task may be in flight. */
void mcp_session_close(struct mcp_session *session);

/* Gives JOB its number, which is returned, and lists a copy. */
unsigned mcp_session_add_job(struct mcp_session *session, struct mcp_job *job);
/* The listed job of that NUMBER, or NULL. It is valid until the list changes. */
struct mcp_job *mcp_session_job(const struct mcp_session *session, unsigned number);
/* The same for the `job` among a tool's ARGUMENTS, with an error for the model. */
struct mcp_job *mcp_session_find_job(const struct mcp_session *session, const json_t *arguments,
                                     struct error *err);
void mcp_session_drop_job(struct mcp_session *session, unsigned number);
