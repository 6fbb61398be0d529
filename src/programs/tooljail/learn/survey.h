/* Looks at the host for `learn`: what to guard there, where a path leads, and what a directory holds. */
#pragma once

#include "programs/tooljail/learn/proposals.h"
#include "sandbox/plan/host.h"

struct survey {
    struct host host; /* add each write grant that is opened to its `writable` */
    struct guard guard;
    struct eyes eyes;
};

/* WORKDIR is as the caller gave it, or NULL. The caller closes `host.root`. */
int survey_open(struct survey *out, struct arena *arena, const struct caller *caller, const char *workdir,
                const struct policy *base, struct error *err);
