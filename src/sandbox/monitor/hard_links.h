/*
 * Keeps a write through a hard link from reaching a file that the tool may not change, as in the store that
 * pnpm or uv links a project's packages from. Before such a call goes on, the name gets a copy of its own.
 */
#pragma once

#include "sandbox/monitor/notify.h"

/* Set the first two fields. Only the observer's thread uses it. */
struct hard_links {
    const struct classifier *files;
    struct notices *notices;

    /* An inode for each name that the tool can write, sorted. */
    LIST(struct linked_name) names;
    struct arena arena; /* of those */
    struct timespec counted;
    json_t *own; /* as keys: the files that had no other name when the tool first linked them */
};

/* Refuses the call if it would change such a file, and no copy can be made. */
notify_client hard_links_handle;
/* It is then as new, and counts again when it must. */
void hard_links_free(struct hard_links *links);
