/* What the host did during a staged call to the files that the tool has in its layer. Once the tool is dead.
 */
#pragma once

#include "sandbox/staging/content.h"
#include "sandbox/staging/originals.h"
#include "sandbox/staging/period.h"
#include "sandbox/staging/writers.h"

/* Set the first five fields. A FILE is the layer's, and a REAL one the workdir's. */
struct overlap {
    const struct originals *originals;
    const struct writers *writers;
    struct period *period;
    struct arena *arena;
    struct hasher *hasher; /* or NULL, and then no file is read */

    const char *suspect;          /* the outermost directory being compared that may have been moved in */
    struct string_list only_read; /* the files of databases that stay the host's */
};

/* Fills `only_read`. */
void overlap_find_readers(struct overlap *overlap);
/* Before anything beneath REAL, which the layer has too, as a copy if IS_COPY. */
void overlap_enter_directory(struct overlap *overlap, const struct file *real, bool is_copy);
/* Whether REAL has changed since the call began, or is not the file that the tool found there. */
bool overlap_host_changed(const struct overlap *overlap, const struct file *real);
/* Whether the host has removed PATH, which is absent, since the tool came to it. */
bool overlap_host_removed(const struct overlap *overlap, const char *path);
/* Whether FILE is a copy that the tool has opened and not written. */
bool overlap_only_opened(const struct overlap *overlap, const struct file *file);
/*
 * The host has changed a file, and it equals FILE. Whether either can stand for both: two increments of one
 * counter are equal too.
 */
bool overlap_is_one_change(const struct overlap *overlap, const struct file *file);
/* Whether the whiteout over REAL is from removing a file of the tool's own, such as a lock or a log. */
bool overlap_removed_own(const struct overlap *overlap, const struct file *real);
/* The fingerprint by which a commit must know PATH, where a stamp could miss a write. Else NULL. */
const char *overlap_unstamped_contents(const struct overlap *overlap, const char *path);
