/* Inspects the host for `learn`: what to deny there, where a path leads, and what a directory holds. */
#pragma once

#include "programs/tooljail/learn/proposals.h"
#include "sandbox/plan/host.h"

struct host_scan {
    struct host host; /* add each write grant that is opened to its `writable` */
    struct denylist denylist;
    struct path_queries queries;
};

/* WORKDIR is as the caller gave it, or NULL. The caller closes `host.root`. */
int host_scan_open(struct host_scan *out, struct arena *arena, const struct caller *caller,
                   const char *workdir, const struct policy *base, struct error *err);
