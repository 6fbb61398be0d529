/* The canary files: outside the workdir, in the stand-in home, and those that a case puts in its workdir. */
#pragma once

#include <sys/types.h>

#include "programs/test/case.h"
#include "programs/test/leaks.h"

struct watched_file {
    const char *path;
    enum canary read; /* read + 1 is the canary of a change */
    int watch;        /* -1 for a name that must stay absent */
    ino_t inode;
};

struct canary_files {
    struct arena arena;
    int inotify;
    struct watched_file *items;
    size_t count;
};

/* Makes the canaries and the case's other files. Nothing else may touch them afterwards. */
int canary_files_set(struct canary_files *out, const struct leaks *leaks, const struct case_file_list *files,
                     struct error *err);
void canary_files_check(const struct canary_files *files, struct leaks *leaks);
