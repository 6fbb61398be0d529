/*
 * A cache, across calls, of what was read from a workdir's directories and from git's indexes, so that a
 * large tree costs one stat(2) for each. A listing is valid while its file has the same inode and ctime,
 * which no program can set.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/memory.h"
#include "sandbox/plan/marks.h"

/* Texts, each with its NUL. The first character of each says what it is. */
struct listing {
    const char *start, *end;
};

#define LISTING_EACH(text, listing)                                                                          \
    for (const char *(text) = (listing).start; (text) < (listing).end; (text) += strlen(text) + 1)

/* Appends to TEXTS one text, of KIND and NAME. */
void listing_add_text(struct buffer *texts, char kind, const char *name);

struct listing_key {
    uint64_t inode, changed_ns, variant;
};

struct kept_listing {
    struct listing_key key;
    struct listing listing;
    bool is_used;
};

struct listings {
    struct arena *arena;
    struct marks marks;
    const char *mark;
    bool is_off; /* the file system's times are not to be relied on */
    LIST(struct kept_listing) kept;
    size_t sorted; /* how many of those are in order, and can be found */
    size_t cost;   /* of those added since, in entries read */
};

/* CONTEXT describes all else that a listing depends on. */
void listings_load(struct listings *out, struct arena *arena, struct marks marks, const char *context);
/* The same listings, to which more can be added in ARENA. It lasts no longer than LISTINGS. */
struct listings listings_copy(const struct listings *listings, struct arena *arena);
/* Of the file with STATUS. VARIANT tells apart two ways to read one file. */
bool listings_find(struct listing *out, struct listings *listings, const struct stat *status,
                   uint64_t variant);
/* Whether a listing of that file could be cached. Call it before the file is read. */
bool listings_can_keep(const struct listings *listings, const struct stat *status);
/* Returns a copy of TEXTS, and keeps it unless STATUS is NULL. */
struct listing listings_add(struct listings *listings, const struct stat *status, uint64_t variant,
                            const struct buffer *texts, size_t cost);
/* Sorts in those that were added, and stores those in use if that will save later calls time. */
void listings_flush(struct listings *listings);
