/* What the host did, during a staged call, to the files in the upper layer. Call once the tool is dead. */
#pragma once

#include "sandbox/staging/content.h"
#include "sandbox/staging/originals.h"
#include "sandbox/staging/time_window.h"
#include "sandbox/staging/writers.h"

/* Set the first five fields. A FILE is the layer's, and a REAL one the workdir's. */
struct overlap {
    const struct originals *originals;
    const struct writers *writers;
    struct time_window *window;
    struct arena *arena;
    struct hasher *hasher; /* or NULL, and then no file is read */

    const char *maybe_moved;      /* the outermost directory being compared that may have been moved in */
    struct string_list only_read; /* the files of databases that stay the host's */
};

/* Fills `only_read`. */
void overlap_find_readers(struct overlap *overlap);
/* Call before anything beneath the directory REAL, which the layer has too: copied up, if IS_COPY. */
void overlap_enter_directory(struct overlap *overlap, const struct file *real, bool is_copy);
/* Whether REAL has changed since the call began, or is not the file that the tool found there. */
bool overlap_host_changed(const struct overlap *overlap, const struct file *real);
/* Whether the host has removed PATH, which is absent, since the tool first used it. */
bool overlap_host_removed(const struct overlap *overlap, const char *path);
/* Whether FILE is a copy that the tool has opened and not written. */
bool overlap_only_opened(const struct overlap *overlap, const struct file *file);
/*
 * For a file that the host has changed, and that now equals FILE: whether keeping one of them loses nothing.
 * Equality is not enough, since two increments of one counter are equal too.
 */
bool overlap_is_one_change(const struct overlap *overlap, const struct file *file);
/* Whether the whiteout over REAL is from removing a file of the tool's own, such as a lock or a log. */
bool overlap_removed_own(const struct overlap *overlap, const struct file *real);
/* The content fingerprint that a commit must check for PATH, where ctime could miss a write. Else NULL. */
const char *overlap_contents_to_check(const struct overlap *overlap, const char *path);
