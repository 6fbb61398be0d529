/* The notices of one call: what its caller should know, other than refusals. Bounded, and thread-safe. */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "lib/base/memory.h"

/* The texts are raw bytes, perhaps the jail's: they are escaped where they are printed. */
struct notice {
    const char *kind; /* a literal, as in "files_left"; see tooljail-result(5) */
    const char *message;
    struct string_list paths;
    const char *id; /* of a held change, or NULL */
};

/* A zeroed list is empty. Optionally set `added`. Read the rest once no other thread adds. */
struct notices {
    /* Called for each new entry, under the lock. */
    void (*added)(void *owner, const struct notice *notice);
    void *owner;
    struct notices *forward; /* optional: that list gets each new entry, and this one stays empty */

    struct notice *items;
    size_t count;

    pthread_mutex_t lock;
    struct arena arena;
};

/* Copies NOTICE, cut to the bounds, unless its message is there already or its kind has no room left. */
void notices_add(struct notices *notices, const struct notice *notice);
/* The same for a notice about one PATH, or about none if that is NULL. */
PRINTF(4)
void notices_printf(struct notices *notices, const char *kind, const char *path, const char *format, ...);
void notices_add_all(struct notices *notices, const struct notices *more);
void notices_free(struct notices *notices);

json_t *notice_to_json(const struct notice *notice);
/* Renames that NOTICE's `id` to `change`, because in an event `id` is the call's. Returns NOTICE. */
json_t *notice_to_event(json_t *notice);
