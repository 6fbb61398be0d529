/* A run's directory, LEDGER.runs/ID: its locks, its sockets, and its private service's state. */
#pragma once

#include <jansson.h>

#include "lib/base/memory.h"

struct run_dir {
    const char *ledger, *path; /* absolute, and free of links */
    int owner_lock;            /* locked by the orchestrator alone, so a kill frees it at once */
    int process_lock;          /* locked until the last process of the latest owner is gone */
    char short_link[32];       /* a symbolic link to it, if `path` is too long for sun_path; or "" */
};

#define RUN_DIR_NONE ((struct run_dir){.owner_lock = -1, .process_lock = -1})

/* Creates it, and makes it the current directory. OUT needs run_dir_close, and starts as RUN_DIR_NONE. */
int run_dir_enter(struct run_dir *out, struct arena *arena, const char *ledger, const char *id,
                  struct error *err);
/* Takes the owner's lock. If another process has it, the code is EBUSY. */
int run_dir_lock(struct run_dir *run_dir, const char *id, struct error *err);
/* Waits until every process of an earlier owner has ended. Calls PRINT if that takes long. */
int run_dir_await_previous_owner(struct run_dir *run_dir, void (*print)(const char *format, ...),
                                 struct error *err);
/* A path for the socket NAME there, short enough to connect to. NULL on failure. */
const char *run_dir_socket_path(struct run_dir *run_dir, struct arena *arena, const char *name,
                                struct error *err);
/* Adds the ledger's files and directory, which no jail may see. */
void run_dir_list_private(struct string_list *out, const struct run_dir *run_dir, struct arena *arena);
void run_dir_close(struct run_dir *run_dir);

/*
 * The whole request of a call that waits for a yes to run. The ledger withholds its variables and its input,
 * which whoever decides must be able to read. So they are in a file of the run's directory until then. In
 * each, LEDGER is the ledger's real path, and RECORD the step's `request` record.
 */
int pending_request_save(const char *ledger, const json_t *record, const json_t *whole, struct error *err);
/* Or NULL. */
json_t *pending_request_load(const char *ledger, const json_t *record);
void pending_request_remove(const char *ledger, const json_t *record);
