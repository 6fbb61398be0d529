/*
 * Texts by which a file is known again. A stamp has its inode and times, and is cheap. A fingerprint of the
 * contents outlasts a move to a slot and back. That of git's index leaves out what a refresh changes.
 */
#pragma once

#include "sandbox/plan/git_index.h"
#include "sandbox/staging/content.h"

struct fingerprint {
    const char *path, *text;
};

/* Sorted by path. */
struct fingerprint_list {
    struct fingerprint *items;
    size_t count;
};

const char *fingerprint_stamp(struct arena *arena, const struct stat *status);
/* NULL unless FILE is an index of git's that can be read. */
const char *fingerprint_index(struct arena *arena, int root, const struct file *file);
/* Visits what the repository at the top of WORKDIR tracks, as far as its index can be read. */
void fingerprint_each_tracked(int workdir, git_index_visitor *visit, void *owner);
bool fingerprint_is_index(const char *text);
/* By its contents, or as an index if NAME is that of one. */
int fingerprint_contents(const char **out, struct hasher *hasher, int root, const struct file *file,
                         const char *name, struct error *err);
/* What cannot be read does not match. If it WAS_MOVED, the times that a rename sets play no part. */
bool fingerprint_matches(const char *text, struct hasher *hasher, int root, const struct file *file,
                         bool was_moved);
/* If ITEM is a stamp that differs from STATUS only as a rename makes it, brings it up to date. */
void fingerprint_restamp(struct fingerprint *item, struct arena *arena, const struct stat *status);

/* Those of PATH and all beneath it. What is returned shares the items. */
struct fingerprint_list fingerprints_within(const struct fingerprint_list *list, const char *path);
/* That of PATH, or NULL. */
const char *fingerprints_find(const struct fingerprint_list *list, const char *path);
/* Over the file NAME, in place: a list whose stamps alone have changed needs no new space. Set errno. */
int fingerprints_write(const struct fingerprint_list *list, int directory, const char *name);
int fingerprints_read(struct fingerprint_list *out, struct arena *arena, int directory, const char *name);
