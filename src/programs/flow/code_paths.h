/*
 * Where a program's code comes from, as far as its command line and its environment show: interpreters'
 * options, launchers, "#!" lines and search paths. What a script itself chooses to load is not found.
 */
#pragma once

#include "lib/base/memory.h"

struct code_path {
    const char *path;    /* absolute; it need not exist */
    const char *subject; /* for a message: "PYTHONPATH names" */
    const char *advice;
    bool has_packages; /* Python would import each directory in it that has an __init__ file */
};

struct code_paths {
    struct code_path *items;
    size_t count;
};

/* For the command WORDS, started in WORKDIR with this process's environment. */
struct code_paths code_paths_find(struct arena *arena, struct string_list words, const char *workdir);
