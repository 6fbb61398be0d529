/*
 * What a call in a session does after its result, by the processes that it left. Its events are stored under
 * its id, marked `late`. The last is `end`, with the lengths that its streams came to.
 */
#pragma once

#include "programs/service/call_store.h"
#include "programs/service/job.h"

/* Stores EVENT, within the bounds. If it cannot, the call's processes are ended. */
void late_store_event(struct job *job, json_t *event);
/* No process of JOB is left: completes its record. */
void late_finish(struct job *job);
/* The answer of `get`, `wait` and `cancel` for a call that has RESULT; or NULL with an rpc_code. */
json_t *late_status(struct call_store *store, json_t *result, bool alive, struct error *err);
/* Sets *BYTES to the length of a STREAM of the call that has RESULT, with its late output. */
int late_stream_length(uint64_t *bytes, struct call_store *store, const json_t *result, size_t stream,
                       struct error *err);
/* At the service's start: the processes that the last one's calls left are dead. */
int late_recover(struct call_store *store, const char *state, struct error *err);
