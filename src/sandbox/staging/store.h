/*
 * Where staged changes are kept: STATE/changes/PHASE/ID. A stage is one change's directory, with its record
 * and its slots: `old/N` and `new/N` hold the sides of swap N while they are not in the workdir. A stage
 * moves from phase to phase by one rename, so a crash leaves it in exactly one.
 */
#pragma once

#include "sandbox/staging/record.h"
#include "sandbox/staging/time_window.h"

enum stage_phase {
    PHASE_COMMITTING,
    PHASE_UNDOING,
    PHASE_PENDING,
    PHASE_COMMITTED,
    PHASE_UNDONE,
    PHASE_DISCARDED,
    PHASE_RUNNING, /* a call's upper layer, not yet a change; garbage once nobody holds its lock */
    PHASE_COUNT,
};

/* Its files are being renamed, or were at a crash. Whoever opens the store next finishes that. */
static inline bool phase_is_unfinished(enum stage_phase phase)
{
    return phase == PHASE_COMMITTING || phase == PHASE_UNDOING;
}

static inline bool phase_expires(enum stage_phase phase)
{
    return phase == PHASE_COMMITTED || phase == PHASE_UNDONE || phase == PHASE_DISCARDED;
}

extern const char *const phase_names[PHASE_COUNT];
/* By side. */
extern const char *const slot_directories[2];

/* A stage is moved or changed only under the lock on its workdir. */
struct store {
    int directory;
    int locks;
    char *workdir; /* that is locked, or NULL */
};

#define STORE_CLOSED ((struct store){.directory = -1, .locks = -1})

struct stage {
    char name[64];
    enum stage_phase phase;
    int directory;
    struct record record;
    struct time_window window; /* of its call; valid only until layer_save */
};

/* A stage for which phase_is_unfinished. */
struct unfinished {
    const char *id;
    enum stage_phase phase;
    const char *workdir; /* NULL if it cannot be read */
};

struct unfinished_list {
    struct unfinished *items;
    size_t count;
};

#define AUTO_STORE __attribute__((cleanup(store_close)))
#define AUTO_STAGE __attribute__((cleanup(stage_close)))

/* Makes it if need be. Locks WORKDIR, unless NULL, after waiting for locks on, above or beneath it. */
int store_open(struct store *out, const char *state, const char *workdir, struct error *err);
/* The same, but unless it WAITS, fails if another process has such a lock. */
int store_open_with(struct store *out, const char *state, const char *workdir, bool waits, struct error *err);
/* For reading: it makes and locks nothing. `directory` is -1 if there is no store. */
struct store store_peek(const char *state);
void store_close(struct store *store);
/* The target of the symbolic link NAME in the stage ID, or "". */
const char *store_read_link(struct arena *arena, const struct store *store, enum stage_phase phase,
                            const char *id, const char *name);
/* The workdir of the stage ID in PHASE, or NULL. */
const char *store_workdir_of(struct arena *arena, const struct store *store, enum stage_phase phase,
                             const char *id);
/* The phase that the stage ID is in. ID may be any text. */
int store_find(enum stage_phase *out, const struct store *store, const char *id, struct error *err);
/* The directory of PHASE. Sets errno. */
int store_open_phase(const struct store *store, enum stage_phase phase);
/* The names in PHASE, oldest first. */
int store_names(struct string_list *out, struct arena *arena, const struct store *store,
                enum stage_phase phase, struct error *err);
/* Goes on past an error. */
int store_list_unfinished(struct unfinished_list *out, struct arena *arena, const struct store *store,
                          struct error *err);
/* Whether ITEM is in, above or beneath WORKDIR. One whose workdir is unknown may be. */
bool unfinished_is_near(const struct unfinished *item, const char *workdir);

/* A new, locked stage in PHASE_RUNNING. After any of these three, even on failure, call stage_close. */
int stage_create(struct stage *out, const struct store *store, const char *id, struct error *err);
/* Opens the stage ID, and reads its record. */
int stage_open(struct stage *out, const struct store *store, enum stage_phase phase, const char *id,
               struct error *err);
/* The same, in whichever phase it is. ID may be any text. */
int stage_find(struct stage *out, const struct store *store, const char *id, struct error *err);
/* Changes its phase, durably. */
int stage_move(struct stage *stage, const struct store *store, enum stage_phase phase, struct error *err);
/* Saves the workdir's path and `old_files` beside a new record. */
int stage_save_beside_record(const struct stage *stage, struct error *err);
/* Saves `checked`, or an `old_files` that differs only in times. It writes in place, so needs no space. */
int stage_save_checked(const struct stage *stage, struct error *err);
/* Durably saves `old_files`, which may be all new, and sets `was_undone`. */
int stage_save_undone(struct stage *stage, struct error *err);
/* Where a side of the swap INDEX lies in its stage, while it is not in the workdir. */
const char *stage_slot(struct arena *arena, enum side side, size_t index);
void stage_close(struct stage *stage);
