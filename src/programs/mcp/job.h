/* A job: a call of the session whose processes may still run, and how much of it the model has been told. */
#pragma once

#include "lib/result/result.h"

struct mcp_job {
    unsigned number; /* the model's name for it; 0 until the session lists it */
    char id[RESULT_ID_SIZE];
    char command[64]; /* its start */
    bool has_input;   /* it is from start_job, and its stderr is its stdout. Otherwise a command left it */
    bool has_terminal;

    uint64_t offsets[OUTPUT_STREAMS]; /* of what is new */
    json_t *told;                     /* a set of its violations and notices */
};

void job_init(struct mcp_job *out, const char *id, const char *command);
/* Counts all that RESULT has as told. */
void job_skip_result(struct mcp_job *job, const json_t *result);
/*
 * The `violations` and `notices` in STATUS, an answer to `get`, that have not been told, in the form of a
 * result. With MARKS they then count as told.
 */
json_t *job_news(struct mcp_job *job, const json_t *status, bool marks);
/* OUT shares the table. */
void job_copy(struct mcp_job *out, const struct mcp_job *job);
void job_free(struct mcp_job *job);
