/*
 * The whole request of a keyed call that the service would run again by itself after a crash. The store has
 * it without its variables and input, so it waits in a file, STATE/reruns/SHA256_OF_KEY, until the call ends.
 */
#pragma once

#include <jansson.h>

#include "lib/base/memory.h"

/* Synced to disk. Does nothing where the store has all of PARAMS. */
int rerun_save(const char *state, json_t *params, struct error *err);
/* The whole of the request that the store has as STORED; or NULL if it was not kept. */
json_t *rerun_load(const char *state, json_t *stored);
void rerun_remove(const char *state, const char *key);
/* Removes the files of all keys but KEYS. */
int rerun_remove_others(const char *state, const struct string_list *keys, struct error *err);
