/* A run's directory, LEDGER.runs/ID: its locks, its sockets, and its private service's state. */
#pragma once

#include "lib/base/memory.h"

struct place {
    const char *ledger, *path; /* absolute, and free of links */
    int owner;                 /* locked by the orchestrator alone, so a kill frees it at once */
    int presence;              /* locked until the last process of the latest owner is gone */
    char shortcut[32];         /* a link to it, made if `path` is too long for a socket's address; or "" */
};

#define PLACE_NONE                                                                                           \
    {                                                                                                        \
        .owner = -1, .presence = -1                                                                          \
    }

/* Makes it, and makes it the current directory. OUT needs place_close, and starts as PLACE_NONE. */
int place_enter(struct place *out, struct arena *arena, const char *ledger, const char *id,
                struct error *err);
/* Becomes the run's one owner; if it has one, the code is EBUSY. */
int place_own(struct place *place, const char *id, struct error *err);
/* Waits until nothing is left of an earlier owner. SAY hears of a wait that is not short. */
int place_await_vacancy(struct place *place, void (*say)(const char *format, ...), struct error *err);
/* A path for the socket NAME there, short enough to connect to. NULL on failure. */
const char *place_socket_path(struct place *place, struct arena *arena, const char *name, struct error *err);
/* Adds the ledger's files and directory, which no jail may see. */
void place_list_private(struct string_list *out, const struct place *place, struct arena *arena);
void place_close(struct place *place);
