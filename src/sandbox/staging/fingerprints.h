/*
 * Strings that identify a version of a file. A stat fingerprint has its inode and times, and is cheap. A
 * content fingerprint survives a move to a slot and back. That of git's index leaves out the cached stat
 * data.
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

const char *fingerprint_stat(struct arena *arena, const struct stat *status);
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
/* Updates ITEM, if it is a stat fingerprint that differs from STATUS only in what a rename sets. */
void fingerprint_update_stat(struct fingerprint *item, struct arena *arena, const struct stat *status);

/* Those of PATH and all beneath it; none if PATH itself has none. The result shares the items. */
struct fingerprint_list fingerprints_within(const struct fingerprint_list *list, const char *path);
/* That of PATH, or NULL. */
const char *fingerprints_find(const struct fingerprint_list *list, const char *path);
/* Overwrites NAME in place, so a list in which only times have changed needs no new space. Both set errno. */
int fingerprints_write(const struct fingerprint_list *list, int directory, const char *name);
int fingerprints_read(struct fingerprint_list *out, struct arena *arena, int directory, const char *name);
