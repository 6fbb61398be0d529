/*
 * What init does for the copies of `workdir.review`, at the supervisor's request: only it can mount, and only
 * for it does the kernel refuse to unlink a name that is covered or pinned.
 */
#pragma once

#include <limits.h>

#include "sandbox/init/root.h"

/* In scratch space. Beneath REVIEW_TREE each copy has the path that its name has beneath the workdir. */
#define REVIEW_DIRECTORY "review"
#define REVIEW_TREE "tree"

enum review_order {
    REVIEW_OPEN,   /* makes REVIEW_DIRECTORY, and returns two mounts of it: writable, and read-only */
    REVIEW_SHOW,   /* mounts the copy on the name */
    REVIEW_VANISH, /* mounts on the name something for which every call fails with ENOENT */
    REVIEW_UNLINK, /* a file or an empty directory of the workdir's */
};

/* Init: answers one request. Fails when the supervisor has closed SERVICE. */
int review_mounts_serve(int service, const struct root *root, const struct plan *plan);
/* The supervisor. PATH is in the jail, and FDS is NULL but for REVIEW_OPEN. Sets errno. */
int review_mounts_ask(int service, enum review_order order, const char *path, int fds[2]);
