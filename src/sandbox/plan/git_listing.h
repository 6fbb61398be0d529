/* What a plan needs of git's index: its gitlinks, and its entries for files that may be secrets. */
#pragma once

#include "sandbox/plan/scan.h"

/* The first character of each text of the listing. Paths are relative to the work tree, and untrusted. */
enum {
    GIT_LISTED_LINK = 'l',    /* a submodule, or an embedded repository */
    GIT_LISTED_TREE = 't',    /* a sparse index's directory, which may have more of those */
    GIT_LISTED_BLOB = 'b',    /* the blob's name in hexadecimal, a space, and then the path */
    GIT_LISTED_UNKNOWN = '?', /* git may read entries that were not seen here */
};

/* Of the index at the absolute PATH. An absent one is empty. */
struct listing git_listing_read(const struct scan *scan, const char *path, size_t hash_size);
