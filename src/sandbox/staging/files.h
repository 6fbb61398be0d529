/*
 * Trees of files beneath an open directory, ROOT. Paths are clean, with "/" for ROOT itself. No symbolic link
 * is ever followed: a tool made these trees.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"

enum {
    FILES_LIMIT = 1000000,
    FILES_PATH_BYTES = 256 << 20 /* of all the paths in one list */
};

struct file {
    const char *path;
    struct stat status;
};

struct file_list {
    struct file *items;
    size_t count;
    size_t path_bytes;    /* with those that could not be added */
    uint64_t deadline_us; /* or 0: files_list adds nothing after it */
};

struct inode_id {
    dev_t device;
    ino_t inode;
};

/* All set errno. */
int files_open(int root, const char *path, int flags);
int files_open_parent(int root, const char *path);
int files_stat(int root, const char *path, struct stat *out);
bool files_exist(int root, const char *path);
/* Opens the directory NAME in PARENT, after making it with MODE if it is missing. */
int files_ensure_directory(int parent, const char *name, mode_t mode);
/* The same for each directory above PATH, which may be longer than PATH_MAX. Returns the innermost. */
int files_ensure_parents(int root, const char *path, mode_t mode);

/*
 * Adds PATH, if it exists, and all beneath it, in the order of path_compare. Goes on past an error, but not
 * past the deadline or a limit.
 */
int files_list(struct file_list *out, struct arena *arena, int root, const char *path, struct error *err);
/* For walking two such lists side by side, from their fronts. An empty one sorts last. */
static inline int files_compare_first(const struct file_list *a, const struct file_list *b)
{
    if (!a->count || !b->count)
        return !a->count - !b->count;
    return path_compare(a->items[0].path, b->items[0].path);
}
void files_skip_first(struct file_list *files);
/* Takes PATH and all beneath it off the front. What is returned shares the items. */
struct file_list files_take(struct file_list *files, const char *path);
/* Adds the names in the directory PATH, sorted. */
int files_names(struct string_list *out, struct arena *arena, int root, const char *path, struct error *err);
/* For qsort, bsearch and tsearch, over items that start with a struct inode_id. */
int files_compare_inodes(const void *first, const void *second);
bool files_same_time(struct timespec a, struct timespec b);
/* A tool can make a huge sparse file for free, and git never writes one. */
bool files_is_mostly_holes(const struct stat *status);
/* The disk space that they take. */
uint64_t files_bytes(const struct file_list *files);
/* Makes them durable. */
int files_sync(int root, const struct file_list *files, struct error *err);
/* Removes NAME, if it exists, from DIRECTORY, with all beneath it, however deep. */
int files_remove(int directory, const char *name, struct error *err);

/* Whether the file system of FD is known to be local, so that its timestamps and leases can be trusted. */
bool files_are_local(int fd);
/* Waits until a change to a file would get a timestamp after MOMENT. Timestamps use a coarse clock. */
void files_await_clock(struct timespec moment);
