/* The objects that git's files name, and whether a repository has them. All of it may be hostile. */
#pragma once

#include "sandbox/staging/preview.h"

enum {
    OBJECTS_READ_MAX = 1 << 30
};

struct object_id {
    uint8_t bytes[32];
    uint8_t size; /* 20 or 32 */
};

struct object_ids {
    struct object_id *items;
    size_t count;
    uint64_t bytes_read; /* to find them; at most OBJECTS_READ_MAX */
};

/* Adds the ids in FILE, which is a ref, packed-refs, a reflog or an index. */
int objects_read_named(struct object_ids *out, struct arena *arena, int root, const struct file *file,
                       struct error *err);
/* Removes from IDS those in KNOWN. Sorts both. */
void objects_subtract(struct object_ids *ids, struct object_ids *known);
/* Removes those that the directory OBJECTS or its alternates have, and all if it is a partial clone. */
void objects_keep_missing(struct object_ids *ids, const struct preview *preview, const char *objects);
/* Returns OUT. */
const char *objects_hex(char out[65], const struct object_id *id);
