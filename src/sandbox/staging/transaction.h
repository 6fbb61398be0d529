/* Commit, undo, redo and discard: each whole or not at all, and safe to repeat. Call owner_become first. */
#pragma once

#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

struct transaction {
    struct stage *stage;
    const struct store *store; /* with the stage's workdir locked */
    const struct writers *writers;
    struct string_list conflicts; /* where it fails because of the host's files; they live in the record */
};

int transaction_commit(struct transaction *transaction, struct error *err);
int transaction_undo(struct transaction *transaction, struct error *err);
int transaction_redo(struct transaction *transaction, struct error *err);
int transaction_discard(struct transaction *transaction, struct error *err);

/* The record's workdir, if that is still the same directory. */
int transaction_open_workdir(const struct record *record, struct error *err);
/* Finishes the stage ID, which a crash left in PHASE, or takes it back. Fails if it stays part way. */
int transaction_resume(const struct store *store, enum phase phase, const char *id,
                       const struct writers *writers, bool waits, struct error *err);
/* The same, for all in and around the workdir that is locked. */
int transaction_resume_near(const struct store *store, const struct writers *writers, struct error *err);
