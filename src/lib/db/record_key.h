/*
 * The key of a call store or a ledger, kept in a file beside it. A plain digest of a request would let
 * whoever has a copy of the records test guesses at a secret in it; one under this key does not.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

enum {
    RECORD_KEY_SIZE = 32,
    RECORD_DIGEST_SIZE = 65 /* in hexadecimal, with a NUL */
};

struct record_key {
    uint8_t bytes[RECORD_KEY_SIZE];
};

/* Reads the key at PATH. A missing one is created and synced if CREATE; otherwise the code is ENOENT. */
int record_key_load(struct record_key *out, const char *path, bool create, struct error *err);
/* A key for one other PURPOSE, which must be no text that is ever given to record_key_digest. */
struct record_key record_key_derive(const struct record_key *key, const char *purpose);
/* HMAC-SHA-256. */
void record_key_digest(char out[RECORD_DIGEST_SIZE], const struct record_key *key, const void *bytes,
                       size_t length);
