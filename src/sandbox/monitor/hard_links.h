/*
 * Keeps a write through a hard link from reaching a file that the tool may not change, as in the store that
 * pnpm or uv links a project's packages from. Before such a call goes on, the name gets a copy of its own.
 */
#pragma once

#include "sandbox/monitor/classify.h"
#include "sandbox/monitor/decode.h"

/* Set the first two fields. Only the observer's thread uses it. */
struct hard_links {
    const struct classifier *files;
    struct notices *notices;

    /* An inode for each name that the tool can write, sorted. */
    struct {
        struct linked_name *items;
        size_t count;
    } names;
    struct arena arena; /* of those */
    struct timespec counted;
    json_t *own; /* as keys: the files that had no other name when the tool first linked them */
};

/* Returns false, with OUT filled, if the call would change such a file and must be refused. */
bool hard_links_prepare(struct hard_links *links, const struct watched_call *call,
                        const struct seccomp_notif *request, const struct decoded *decoded,
                        struct finding *out);
void hard_links_free(struct hard_links *links);
