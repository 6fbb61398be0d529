/*
 * Lets git remove the record of a linked worktree that is gone from the host. Its gitdir, commondir and
 * config.worktree are masked, and its directory is pinned, so the supervisor removes those.
 */
#pragma once

#include "lib/result/violations.h"
#include "sandbox/monitor/classify.h"

/* Set the first field. */
struct git_pruner {
    const struct classifier *files;

    struct arena arena;
    struct string_list pruned; /* directories */
};

/* Whether PLAN masks any worktree's record. */
bool git_pruner_is_needed(const struct plan *plan);
/* The tool is removing the link-free PATH. Returns whether that has been done here. */
bool git_pruner_remove(struct git_pruner *pruner, const char *path);
/* Once the jail is dead: logs each record that is back, since a merely moved worktree would use it. */
void git_pruner_sweep(struct git_pruner *pruner, struct violations *log);
