/* Paths as text. Nothing here touches the file system. "Clean" means absolute, with no ".", ".." or "//". */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "lib/base/memory.h"

/* Whether the clean PATH is DIRECTORY or lies beneath it. */
bool path_within(const char *path, const char *directory);
/* NAME if it is absolute, else DIRECTORY/NAME. */
char *path_join(struct arena *arena, const char *directory, const char *name);
/* The directory that holds the clean PATH; "/" for "/". Returns OUT. */
char *path_parent(char out[PATH_MAX], const char *path);
/* Truncates the clean PATH to its parent, in place. False for "/", which is left as it is. */
bool path_to_parent(char *path);
/* The last name of PATH. */
const char *path_name(const char *path);
/* Makes an absolute PATH clean, in place, and returns it. Wrong if a name before a ".." is a symlink. */
char *path_clean(char *path);
/* Orders clean paths so that a directory is directly followed by all that lies beneath it. */
int path_compare(const char *a, const char *b);
/* Sorts by path_compare a list whose items have a path as their first member. */
#define PATH_SORT(list) path_sort((list).items, (list).count, sizeof(__typeof__(*(list).items)))
void path_sort(void *items, size_t count, size_t size);
/* The item of PATH in a list that is so sorted, or NULL. */
#define PATH_FIND(list, path) path_find((list).items, (list).count, sizeof(__typeof__(*(list).items)), path)
void *path_find(const void *items, size_t count, size_t size, const char *path);
/* As path_sort, but keeps one item for each path. Returns how many that is. */
size_t path_sort_unique(void *items, size_t count, size_t size);
