/* Deletes old calls and output. A hash of each deleted call's key is kept for good, as a "spent key". */
#pragma once

#include "programs/service/call_store.h"

/* Set the first three fields; zero the rest. */
struct retention {
    uint64_t age_ms, bytes; /* of the calls in the store */
    uint64_t output_bytes;  /* of the files of kept_output.h */
    uint64_t spent_keys;    /* how many such hashes there are */
    bool is_counted;
};

/* Deletes the oldest finished calls, and the oldest output in STATE, until the rest are within bounds. */
int retention_prune(struct retention *retention, struct call_store *store, const char *state,
                    struct error *err);
/* Fails, with an rpc_code, if KEY is that of a deleted call that may have had an effect. */
int retention_check_key(struct call_store *store, const char *key, struct error *err);
