/* What the service forgets, and when. Of a call that it forgets, a hash of the key stays for good. */
#pragma once

#include "programs/service/archive.h"

/* Set the first three fields; zero the rest. */
struct retention {
    uint64_t age_ms, bytes; /* of the calls in the store */
    uint64_t output_bytes;  /* of the files of kept_output.h */
    uint64_t spent_keys;    /* how many such hashes there are */
    bool is_counted;
};

/* Forgets the oldest calls that are done, and the oldest output in STATE, until the rest are within bounds.
 */
int retention_prune(struct retention *keep, struct archive *archive, const char *state, struct error *err);
/* Fails, with an rpc_code, if KEY is that of a forgotten call that may have had an effect. */
int retention_check_key(struct archive *archive, const char *key, struct error *err);
