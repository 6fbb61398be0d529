/*
 * Sessions in the call store. Each is on record as a call of the method session_open, under its own id. The
 * table `sessions` has the latest one of each name until a client closes it, so that the next use of the name
 * learns of an end that no client asked for, and gets the same terms.
 */
#pragma once

#include "programs/service/call_store.h"

/* CALL is as for call_store_begin, with `name` and `terms` too. */
int session_store_begin(struct call_store *store, const json_t *call, struct error *err);
/* Stores RESULT, and EVENT with it. REASON is what the next use of NAME is told; NULL frees the name. */
int session_store_end(struct call_store *store, const char *name, json_t *result, json_t *event,
                      const char *reason, struct error *err);
/* Sets *ROW to {"id", "terms", "reason", "result"}, or to NULL. The last two may be null. */
int session_store_find(struct call_store *store, const char *name, json_t **row, struct error *err);
int session_store_forget(struct call_store *store, const char *name, struct error *err);
/* At the service's start: the sessions of the last one, in STATE, have ended. */
int session_store_recover(struct call_store *store, const char *state, struct error *err);
/* Forgets the names of sessions that ended before that time, and the oldest of very many. */
int session_store_prune(struct call_store *store, uint64_t before_ms, struct error *err);

/* NAME as the registry has it. */
const char *session_registered_name(struct arena *arena, const char *name);
