/* Turns a dead jail's upper layer into a record and slots. The workdir is only read. */
#pragma once

#include "sandbox/plan/plan.h"
#include "sandbox/staging/originals.h"
#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

struct layer_request {
    const struct plan *plan;
    int workdir;
    const struct originals *originals;
    const struct writers *writers;
    uint64_t disk_limit;        /* a larger layer is only listed, and cannot be written */
    struct string_list checked; /* absolute: protected files that the supervisor itself has written */
    /* Called when a change to the absolute PATH is left out, because of the policy's KEY. */
    void (*skipped)(void *owner, const char *path, const char *key, const char *hint);
    void *owner;
};

/* Fills the lists of the stage's record, and *BYTES with the layer's size. */
int layer_scan(struct stage *stage, const struct layer_request *request, uint64_t *bytes, struct error *err);
/*
 * Adds a swap to the record and to its change list. Each list has PATH and all beneath it, or is empty. A
 * leaving file that has changed in the stage's time window is a conflict.
 */
void layer_add_swap(struct stage *stage, const char *path, const struct file_list *leaving,
                    const struct file_list *arriving);
/* Moves the new side into its slots, and writes the record. All of it is durable afterwards. */
int layer_save(struct stage *stage, struct error *err);
