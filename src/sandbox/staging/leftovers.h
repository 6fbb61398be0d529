/* Finds what a tool left in its dead jail's private directories, and saves it. The tree is hostile. */
#pragma once

#include "sandbox/monitor/moves.h"
#include "sandbox/staging/leftover_store.h"

struct leftovers_request {
    const struct plan *plan;
    int scratch;               /* JAIL_SCRATCH */
    const struct moves *moves; /* NULL where renames were not watched */
    struct leftover_store *store;
    /* Called for each file or tree made or changed in MOUNT. LOST: why not all of it is saved, or NULL. */
    void (*found)(void *owner, const struct mount *mount, const char *path, const struct error *lost);
    void *owner;
};

void leftovers_save(const struct leftovers_request *request);
