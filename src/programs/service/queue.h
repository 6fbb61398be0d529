/* The calls that are not done: admission, fair order among clients, and recovery after a crash. */
#pragma once

#include "programs/service/client.h"
#include "programs/service/job.h"

#define EACH_JOB(job, service)                                                                               \
    for (struct job * (job) = TAILQ_FIRST(&(service)->queue.jobs); (job); (job) = TAILQ_NEXT((job), link))

struct queue {
    TAILQ_HEAD(job_list, job) jobs; /* by turn */
    size_t running_max, waiting_max, background_max;
    uint64_t turn; /* of the latest to start */
};

/* run and the methods for files: answers from the store, joins the call with that key, or queues a new one.
 */
int queue_submit(const struct rpc_request *rpc, struct error *err);
/* By ID, or if that is NULL by KEY. NULL if the call is done, or unknown. */
struct job *queue_find(const struct service *service, const char *id, const char *key);
/* Sets *JOB to the call that RPC names by `id` or `key`, or else *ROW as call_store_find does; or fails. */
int queue_find_named(struct job **job, json_t **row, const struct rpc_request *rpc, struct error *err);
/* The same two, for a call that is done but has left processes; and for that too. */
struct job *queue_find_lingering(const struct service *service, const char *id, const char *key);
int queue_find_with_lingering(struct job **job, json_t **row, const struct rpc_request *rpc,
                              struct error *err);
/* The calls that count for --background: the open-ended ones, and those that linger. */
size_t queue_count_background(const struct service *service);
void queue_refuse_while_draining(const struct rpc_request *rpc);
size_t queue_count(const struct service *service, enum job_state state);
/* Fails while a result waits for room in the store: another call could only add to what may be lost. */
int queue_check_storage(const struct service *service, struct error *err);

/* Frees the jobs that have ended, and starts as many as may run. Only from the top of the event loop. */
void queue_advance(struct service *service);
/* Tries again to store each result that waits for room. */
void queue_save(struct service *service);
void queue_destroy(struct service *service);

/* At the start: marks as interrupted what the last service left running, queues what may run again, and
 * finishes the commits that were due. */
int queue_recover(struct service *service, struct error *err);
