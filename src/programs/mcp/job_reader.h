/*
 * One read of a job, on a task's connection: its new output, within a bound, and then its state. It changes
 * nothing in the session's list, so a read that is canceled loses nothing.
 */
#pragma once

#include "programs/mcp/session.h"

enum {
    JOB_FIRST_ID = 10 /* requests with this id or a higher one are the reader's */
};

/* A read ends at the latest when its time is up, or no process of the job is left. */
enum job_read_mode {
    JOB_READ_UNTIL_QUIET, /* or when output has come and then paused, or has filled the bound */
    JOB_READ_UNTIL_END
};

struct job_output {
    struct buffer text; /* with a mark where the middle is left out */
    uint64_t offset;
    bool is_cut, is_done;
};

/* Set the first two, and zero the rest. */
struct job_reader {
    struct mcp_session *session;
    int socket;
    struct mcp_job job; /* a copy */
    size_t echo;        /* so much output is only a terminal's echo, and not worth ending the read for */

    enum job_read_mode mode;
    uint64_t deadline_us, last_output_us;
    size_t stream; /* that is being read */
    struct job_output outputs[OUTPUT_STREAMS];
    bool action_is_pending;
    json_t *action_result; /* or NULL */
    json_t *status;        /* the answer to `get`, or NULL */
    struct buffer failure; /* the first error from the service */
};

/* Sends METHOD for the job, ahead of the read, which does not wait for the answer. Frees PARAMS. */
void job_reader_act(struct job_reader *reader, const char *method, json_t *params);
/* Set `job` first. */
void job_reader_start(struct job_reader *reader, enum job_read_mode mode, double seconds);
/* Takes a REPLY to one of the reader's requests. Returns whether the read is over. */
bool job_reader_take(struct job_reader *reader, const struct rpc_reply *reply);
/* Whether no process of the job was left, and all of its output has been read. */
bool job_reader_saw_end(const struct job_reader *reader);
/* Whether the job has a process, or anything to tell. */
bool job_reader_found_any(struct job_reader *reader);
/* Cancels the job, whose number the model will never learn. */
void job_reader_abandon(struct job_reader *reader);
void job_reader_free(struct job_reader *reader);
