/* A run's directory, LEDGER.runs/ID: its locks, its sockets, and its private service's state. */
#pragma once

#include "lib/base/memory.h"

struct place {
    const char *ledger, *path; /* absolute, and free of links */
    int owner_lock;            /* locked by the orchestrator alone, so a kill frees it at once */
    int presence;              /* locked until the last process of the latest owner is gone */
    char short_link[32];       /* a symbolic link to it, if `path` is too long for sun_path; or "" */
};

#define PLACE_NONE ((struct place){.owner_lock = -1, .presence = -1})

/* Creates it, and makes it the current directory. OUT needs place_close, and starts as PLACE_NONE. */
int place_enter(struct place *out, struct arena *arena, const char *ledger, const char *id,
                struct error *err);
/* Takes the owner's lock. If another process has it, the code is EBUSY. */
int place_lock(struct place *place, const char *id, struct error *err);
/* Waits until every process of an earlier owner has ended. Calls PRINT if that takes long. */
int place_await_previous_owner(struct place *place, void (*print)(const char *format, ...),
                               struct error *err);
/* A path for the socket NAME there, short enough to connect to. NULL on failure. */
const char *place_socket_path(struct place *place, struct arena *arena, const char *name, struct error *err);
/* Adds the ledger's files and directory, which no jail may see. */
void place_list_private(struct string_list *out, const struct place *place, struct arena *arena);
void place_close(struct place *place);
