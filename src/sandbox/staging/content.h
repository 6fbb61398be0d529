/* What is in a file: its fingerprint, and copies of it. Holes stay holes, and take no time. */
#pragma once

#include "sandbox/staging/files.h"

#define AUTO_HASHER __attribute__((cleanup(content_forget)))

/* Reads each file once, however many hard links it has. */
struct hasher {
    struct arena *arena; /* holds the fingerprints */
    void *linked;        /* for tsearch(3) */
};

/* A string that differs if the type, the mode or the contents do. Times and inodes play no part. */
int content_fingerprint(const char **out, struct hasher *hasher, int root, const struct file *file,
                        struct error *err);
/* Whether two files have the same size and fingerprint. False if either cannot be read. */
bool content_is_same(struct hasher *hasher, int root_a, const struct file *a, int root_b,
                     const struct file *b);
void content_forget(struct hasher *hasher);
/*
 * Copies PATH and all beneath it to the same path under TO, with modes and times, and syncs the copy. With
 * HARD_LINKS only the directories are new.
 */
int content_copy(int from, int to, const char *path, bool hard_links, struct error *err);
/* Copies the open file FROM, of SIZE, into the empty one TO. Sets errno. */
int content_copy_bytes(int from, int to, off_t size);
