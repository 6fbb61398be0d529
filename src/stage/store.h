/*
 * Where staged changes are kept: STATE/changes/PHASE/ID. A stage moves from phase to phase by one rename,
 * so a crash leaves it in exactly one. It holds its record, and the slots `old` and `new`.
 */
#pragma once

#include "stage/record.h"

enum phase {
    PHASE_COMMITTING, /* this and the next are finished by whoever opens the store next */
    PHASE_UNDOING,
    PHASE_PENDING,
    PHASE_COMMITTED, /* this and the next two expire */
    PHASE_UNDONE,
    PHASE_DISCARDED,
    PHASE_RUNNING, /* a call's layer; rubbish once nobody holds its lock */
    PHASE_COUNT,
};

extern const char *const phase_names[PHASE_COUNT];
/* By side. */
extern const char *const slot_directories[2];

/* Open, it is locked against every other process. */
struct store {
    int directory;
};

struct stage {
    char name[64];
    enum phase phase;
    int directory;
    struct record record;
};

#define AUTO_STORE __attribute__((cleanup(store_close)))
#define AUTO_STAGE __attribute__((cleanup(stage_close)))

/* Makes it if need be, and waits for the lock. */
int store_open(struct store *out, const char *state, struct error *err);
void store_close(struct store *store);
/* Whether a commit or an undo is under way, or was cut off. Takes no lock. */
bool store_is_busy(const char *state);
/* The directory of PHASE. Sets errno. */
int store_open_phase(const struct store *store, enum phase phase);
/* The names in PHASE, oldest first. */
int store_names(struct string_list *out, struct arena *arena, const struct store *store, enum phase phase,
                struct error *err);
/* prune.c: removes rubbish, and finished stages past the age and size to keep. Never a pending one. */
int store_prune(const struct store *store, struct error *err);

/* A new, locked stage in PHASE_RUNNING. OUT needs stage_close after any of these three, whatever they return.
 */
int stage_create(struct stage *out, const struct store *store, const char *id, struct error *err);
/* With its record. */
int stage_open(struct stage *out, const struct store *store, enum phase phase, const char *id,
               struct error *err);
/* The same, in whichever phase it is. ID may be any text. */
int stage_find(struct stage *out, const struct store *store, const char *id, struct error *err);
/* Durably. */
int stage_move(struct stage *stage, const struct store *store, enum phase phase, struct error *err);
/*
 * A commit that goes back has renamed the workdir's files, and so changed their times itself. This keeps the
 * record's `checked`, as the time of a file: once that is made, setting it needs no space.
 */
int stage_note_checked(const struct stage *stage, struct error *err);
/* Notes how much space it takes, for store_prune. */
void stage_note_size(const struct stage *stage, uint64_t bytes);
void stage_close(struct stage *stage);
