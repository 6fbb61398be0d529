/* Walks the top of a workdir for secrets, agents' settings and repositories. It follows no link. */
#pragma once

#include <limits.h>

#include "sandbox/plan/host.h"
#include "sandbox/plan/listings.h"
#include "sandbox/plan/name_lists.h"

enum {
    SCAN_DEPTH = 3, /* as of a/b/c/.env */
    SCAN_ANY_DEPTH = PATH_MAX,
};

/* Set the first group of fields. The results are absolute paths, each directory before what it holds. */
struct scan {
    const struct host *host;
    const struct name_lists *names;
    struct listings *listings;

    struct string_list directories;
    struct string_list named;        /* by `names` */
    struct string_list repositories; /* the directories that hold a .git or a HEAD */
    struct string_list unread;       /* those that could not be listed */
};

/* Adds what is in the link-free TOP, and in the directories up to DEPTH beneath it. */
void scan_walk(struct scan *scan, const char *top, unsigned depth);
/* Whether a walk from TOP to SCAN_DEPTH lists the directory that holds the clean PATH. */
bool scan_reaches(const char *top, const char *path);
