/* Commit, undo, redo and discard: each atomic and safe to repeat. Call dac_override_acquire first. */
#pragma once

#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

struct transaction {
    struct stage *stage;
    const struct store *store; /* with the stage's workdir locked */
    const struct writers *writers;
    struct string_list conflicts; /* the host's files that made it fail; in the record's arena */
};

int transaction_commit(struct transaction *transaction, struct error *err);
int transaction_undo(struct transaction *transaction, struct error *err);
int transaction_redo(struct transaction *transaction, struct error *err);
int transaction_discard(struct transaction *transaction, struct error *err);

/* The record's workdir, if that is still the same directory. */
int transaction_open_workdir(const struct record *record, struct error *err);
/* Finishes or rolls back the stage ID, which a crash left in PHASE. Fails if it stays unfinished. */
int transaction_resume(const struct store *store, enum stage_phase phase, const char *id,
                       const struct writers *writers, bool waits, struct error *err);
/* The same, for every stage in, above or beneath the locked workdir. */
int transaction_resume_near(const struct store *store, const struct writers *writers, struct error *err);
