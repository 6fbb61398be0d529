/*
 * Makes git skip hidden files, whose masks would make it fail. git is given an index in which the tracked
 * ones are skip-worktree, and an info/exclude that names them all. The bits are cleared before git's new
 * index replaces the old, so the host's never has them. No security check depends on this.
 */
#pragma once

#include "sandbox/monitor/classify.h"

enum {
    GIT_HIDER_FILES = 8
};

/* A file in memory that git has been given. */
struct git_served {
    const char *path;   /* NULL for a free slot */
    struct stat status; /* of the real one */
    int fd;
};

/* A .gitignore that gets the patterns too, since a line with "!" outranks info/exclude. It may be absent. */
struct git_ignore_file {
    const char *path;
    const struct git_hidden_files *hiding;
};

/* Set the first two fields. */
struct git_hider {
    const struct classifier *files;
    struct notices *notices;

    json_t *marked; /* the paths whose bits are ours, as keys */
    size_t marked_bytes;
    json_t *tracked; /* the hidden paths that an index has entries for, as keys */
    struct arena arena;
    json_t *explained; /* as keys: the work trees whose untracked files have their notices */
    LIST(struct git_ignore_file) ignore_files;
    struct git_served served[GIT_HIDER_FILES];
    size_t next;
};

/* What git is to read in place of the link-free PATH, or -1 for the file itself. FLAGS are open(2)'s. */
int git_hider_open(struct git_hider *hider, const char *path, uint64_t flags);
/* Whether git is to find PATH although it is absent. */
bool git_hider_has(const struct git_hider *hider, const char *path);
/* Before FROM, the unprotected lock of TO, is renamed onto it. If this fails, the rename must. */
int git_hider_before_rename(struct git_hider *hider, const char *from, const char *to, struct error *err);
/* Adds a notice for each hidden file that is tracked. */
void git_hider_explain(struct git_hider *hider);
/* For a session's next call, which is to get the notices too. */
void git_hider_forget_notices(struct git_hider *hider);
/* Before a session's plan is replaced. */
void git_hider_forget_plan(struct git_hider *hider);
/* It is then as new. No git may be running. */
void git_hider_free(struct git_hider *hider);
