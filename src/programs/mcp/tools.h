/* The tools that a model sees, and their translation to and from the service's methods. */
#pragma once

#include "lib/result/result.h"
#include "programs/mcp/job_reader.h"

struct tool_argument {
    const char *name, *type; /* "string", "path", "boolean", or "number" for one that is not negative */
    bool required;
    const char *description;
};

struct mcp_tool {
    const char *name, *description;
    const char *session_description;       /* or NULL: what to say instead in a session */
    const struct tool_argument *arguments; /* ends with a NULL name */
    const char *output_schema;             /* JSON, or NULL */
    bool read_only;
    int (*check)(const json_t *arguments, struct error *err); /* or NULL: checks beyond the types */

    const char *method; /* or NULL, for a tool that acts on a job which is there already */
    /* The method's params. They are built key by key, so that no argument can reach another param. */
    json_t *(*translate)(const json_t *arguments);
    /* Or NULL. Changes PARAMS and returns true, if the service's REPLY to them calls for one more request. */
    bool (*revise)(json_t *params, const json_t *arguments, const struct rpc_reply *reply);
    /* Or NULL with `follow`, if that never declines. The tool's result, from the RESULT that the method gave
     * for PARAMS. */
    json_t *(*present)(const json_t *arguments, const json_t *params, json_t *result);

    /*
     * Or NULL. Starts READER on a job, after the method's RESULT if there is a method. Returns false to leave
     * that to `present`, or with no method to fail with ERR.
     */
    bool (*follow)(struct job_reader *reader, const json_t *arguments, const json_t *result,
                   struct error *err);
    /* The tool's result, once READER has finished. */
    json_t *(*conclude)(struct job_reader *reader, const json_t *arguments, const json_t *params,
                        json_t *result);
    /*
     * Under `approval: ask`, put it to the user before the service hears of it. That answers a call in the
     * background before it asks; and input to a job is as good as a command, but is no call.
     */
    bool asks_first;
};

/* run_command.c, read_file.c, write_file.c and job_tools.c */
extern const struct mcp_tool tool_run_command, tool_run_in_session, tool_read_file, tool_write_file,
    tool_edit_file, tool_start_job, tool_read_job, tool_write_job, tool_stop_job;

json_t *tools_list(bool in_session);
/* The tool that the params of a `tools/call` name, or NULL. */
const struct mcp_tool *tools_find(const json_t *params, bool in_session);
int tools_check_arguments(const struct mcp_tool *tool, json_t *arguments, struct error *err);

json_t *tools_text_block(const struct buffer *text);
/* A tool's result that says only what went wrong. */
json_t *tools_failure(const char *message);
/* Whether the call of the service's RESULT exited with 0. */
bool tools_succeeded(const json_t *result);
/* The tool's result for a get_file or put_file that failed. */
json_t *tools_transfer_failure(const json_t *result);
