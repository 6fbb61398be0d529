/*
 * One tool call in flight, with a connection of its own to the service. Its call has no key, so closing that
 * connection cancels it. In a session it opens that first, and may go on to read a job.
 */
#pragma once

#include "lib/base/loop.h"
#include "programs/mcp/backend.h"
#include "programs/mcp/message.h"
#include "programs/mcp/tools.h"

/* A task is free while `tool` is NULL. */
struct task {
    const struct mcp_backend *backend;
    struct mcp_session *session; /* or NULL */
    struct watch watch, timer;
    const struct mcp_tool *tool;
    struct rpc_request request; /* held, but for the time between an `input_required` result and the retry */
    bool can_elicit;
    json_t *params; /* of the last request to the service */
    json_t *result; /* of that request, while the reader is at work */
    struct job_reader reader;
    unsigned restarts; /* of the session, as the client could know them when it made this call */
    struct rpc_inbox inbox;
    uint64_t started_us;

    json_t *questions; /* for the user, in order: `ask` events, or null for the call's approval */
    char token[33];    /* stands for the first question while the user has it; "" otherwise */
    bool approval_asked;
    json_t *outcome; /* the tool's result, once there is one */
};

void task_init(struct task *task, struct loop *loop, const struct mcp_backend *backend,
               struct mcp_session *session);
/* Holds REQUEST, which starts the task or retries it. Its arguments have been checked. */
void task_set_request(struct task *task, const struct rpc_request *request, bool can_elicit);
/* Takes over SOCKET. */
void task_start(struct task *task, const struct mcp_tool *tool, int socket);
/* Whether TOKEN, a JSON value from the client, is the one that this task gave out. */
bool task_awaits(const struct task *task, const json_t *token);
/* Acts on the user's REPLY to the elicitation, and invalidates the token. */
void task_answer(struct task *task, const json_t *reply);
/* For a retry that brought no reply. The question gets a new token. */
void task_ask_again(struct task *task);
/* Cancels whatever is left of it, and frees the task. */
void task_end(struct task *task);
