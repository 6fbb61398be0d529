/* One call, from request to result. It is stored before it starts, and again before it is answered. */
#pragma once

#include <sys/queue.h>

#include "lib/result/result.h"
#include "lib/rpc/lines.h"
#include "lib/rpc/server.h"
#include "programs/service/child.h"
#include "programs/service/kept_output.h"
#include "programs/service/live_input.h"

enum job_state {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_UNSAVED,   /* it has ended, and its result waits for room in the store */
    JOB_LINGERING, /* it is answered, and has left processes in its session; see late.h */
    JOB_ENDED,     /* for the queue to free */
};

enum {
    JOB_EVENTS_MAX = 10000, /* stored; so that one tool cannot push every other call out of the store */
    JOB_ATTEMPTS_MAX = 3    /* automatic ones; so that a call that crashes its supervisor does not loop */
};

struct job {
    TAILQ_ENTRY(job) link;
    struct service *service;
    enum job_state state;
    char id[RESULT_ID_SIZE];
    char fingerprint[POLICY_SHA256_SIZE]; /* "" with no key */
    char method[sizeof "list_files"];
    json_t *params;
    const char *key; /* or NULL */
    uid_t uid;
    int attempt;
    char earlier[RESULT_ID_SIZE]; /* the attempt before this one, until its change is discarded; or "" */

    const struct service_client *origin; /* NULL once it has gone */
    size_t size;
    uint64_t turn, queued_us, started_us;

    bool is_open_ended; /* it runs for as long as its client likes, so it counts for --background, not --jobs
                         */
    char session_id[RESULT_ID_SIZE]; /* of the session that it was sent to, or "" */
    int sessions_missed;             /* that ended before they took it */

    struct waiter *waiters;                    /* see waiters.h */
    struct output_reader *readers;             /* see readers.h */
    struct service_child supervisor;           /* in a session only its channels, and no process */
    json_t *asks;                              /* the `ask` events that await an answer, by `ask_id` */
    struct rpc_lines reports;                  /* from the supervisor */
    struct buffer unpublished[OUTPUT_STREAMS]; /* the start of a UTF-8 character */
    uint64_t published[OUTPUT_STREAMS];        /* how much of a stream has been in events */
    struct kept_output output;
    struct capture transferred[OUTPUT_STREAMS]; /* what tooljail-file prints in a session */
    struct live_input input;
    int input_file; /* or -1: in a session, the input that came with the request */
    bool lingers;   /* its session has processes of it, though it has its result */
    size_t late_findings, late_dropped;
    bool repeatable, canceled, commit_due;
    const char *cancel_reason;  /* or NULL: why the service, and no client, has canceled it */
    bool has_rerun_file;        /* see rerun.h */
    bool approved_since;        /* the approval came after this attempt had started */
    size_t events;              /* received, of the types that count towards JOB_EVENTS_MAX */
    struct error storage_error; /* why an event could not be stored, or the result */
    json_t *result;
};

struct job *job_create(struct service *service, const char *method, json_t *params, uid_t uid);
void job_destroy(struct job *job);

/* False once its supervisor has gone, and `result` is all that there will be. */
bool job_has_live_streams(const struct job *job);

bool job_is_in_session(const struct job *job);
/* Whether its method is `run`, and not one that moves a file. */
bool job_is_command(const struct job *job);
const char *job_policy_name(const struct job *job);

/* For a request that joins JOB with `approved`. */
void job_approve(struct job *job, uid_t uid);
/* It stays queued if its session is not live yet. */
void job_start(struct job *job);
/* Its session had begun to end by itself, and has run nothing of it. So it is queued for the next one. */
void job_miss_session(struct job *job);
/* Gives a queued job the result that it could not be set up. */
void job_fail(struct job *job, const char *cause);
void job_cancel(struct job *job);
/* A call with no key is canceled when the client that asked for it has gone, unless it is in the background.
 */
void job_forget(struct job *job, const struct service_client *client);
/* Holds the tool's output back while a client that wants it is behind. */
void job_throttle(struct job *job);
/* Refuses RPC with ERR, and with the result if JOB has one. */
void job_report_error(const struct job *job, const struct rpc_request *rpc, const struct error *err);
/* Ends a job that will not run. */
void job_refuse(struct job *job, const struct error *err);
/* Stores the result and goes on from there, or leaves the job unsaved. */
void job_save(struct job *job);
/* Makes the files of its output last, where the result does not have all of that. */
void job_save_output(struct job *job);
/* Its result is stored: answers, and ends the job unless it lingers. */
void job_answer(struct job *job);
