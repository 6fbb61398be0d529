/*
 * Changes that are held for review. Each is an ordinary pending stage, with marks beside its record that make
 * later calls in its workdir see it. It is never altered, so that an id means at the commit what it meant at
 * the diff: a call that changes more holds a new one, which replaces it.
 */
#pragma once

#include "sandbox/staging/store.h"

enum held_fit {
    HELD_FITS,
    HELD_DONE,  /* the host has since made the same change */
    HELD_STALE, /* the host has since made another */
};

struct held {
    struct stage stage;
    enum held_fit *fits; /* by swap */
};

struct held_list {
    struct held *items; /* oldest first */
    size_t count;
};

/* Whether the directory PATH may have any. Takes no lock, and makes nothing. */
bool held_may_exist(const char *state, const char *path);
/* Whether ID, which may be any text, is or was held for a workdir at or beneath ROOT. Takes no lock. */
bool held_is_beneath(const char *state, const char *id, const char *root);
/* Those that a call sees in the directory PATH, which is open as WORKDIR. OUT starts zeroed. */
int held_open(struct held_list *out, const struct store *store, const char *path, int workdir,
              struct error *err);
void held_close(struct held_list *list);
/* Where the new side of a swap is in its stage, or NULL if the swap removes. */
const char *held_source(struct arena *arena, const struct held *held, size_t swap);

/* These three mark a stage that is not pending yet. With AFTER, it takes effect once that is committed. */
int held_mark(const struct stage *stage, const char *after, struct error *err);
/* When it takes effect, the change ID is discarded; or, if it STAYS pending, is hidden from calls. */
int held_mark_superseded(const struct stage *stage, const char *id, bool stays, struct error *err);
/* Hides it from every call. */
int held_mark_unseen(const struct stage *stage, struct error *err);
/* Acts on the marks of all that are pending in the workdir that is locked. Safe to repeat. */
int held_apply_marks(const struct store *store, struct error *err);
