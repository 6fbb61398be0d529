/* The names under which editors and other programs save a backup next to a file. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct backup_form {
    const char *before, *after; /* prefix and suffix around the original's name */
};

/* Ends with NULLs. */
extern const struct backup_form backup_forms[];

/* If the last name of PATH has such a form, writes the original's path to OUT, and returns true. */
bool backup_original(char out[PATH_MAX], const char *path);
