/* Turns a dead jail's overlay layer into a record and slots. The workdir is only read. */
#pragma once

#include "sandbox/plan/plan.h"
#include "sandbox/staging/originals.h"
#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

struct seal_request {
    const struct plan *plan;
    int workdir;
    const struct originals *originals;
    const struct writers *writers;
    uint64_t disk_limit;        /* a larger layer is only listed, and cannot be written */
    struct string_list checked; /* absolute: protected files that the supervisor itself has written */
    /* A change to the absolute PATH is left out, because of the policy's KEY. */
    void (*skipped)(void *owner, const char *path, const char *key, const char *hint);
    void *owner;
};

/* Fills the lists of the stage's record, and *BYTES with the layer's size. */
int seal_read(struct stage *stage, const struct seal_request *request, uint64_t *bytes, struct error *err);
/*
 * Adds a swap to the record, and lists it for people. Each list has PATH and all beneath it, or is empty.
 * What is leaving, and has changed in the stage's period, is a conflict.
 */
void seal_add_swap(struct stage *stage, const char *path, const struct file_list *leaving,
                   const struct file_list *arriving);
/* Moves the new side into its slots, and writes the record. All of it is durable afterwards. */
int seal_write(struct stage *stage, struct error *err);
