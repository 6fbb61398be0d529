/*
 * Finds, as git does, the triggers of a workdir's repositories: the files that decide what git runs. A tool
 * can forge all that is read here, so it may only ever add rules.
 */
#pragma once

#include <jansson.h>

#include "sandbox/plan/git_plan.h"
#include "sandbox/plan/scan.h"

enum git_trigger_kind {
    GIT_TRIGGER_LINK,     /* a symbolic link on the way to any of the others */
    GIT_TRIGGER_POINTER,  /* a .git file, or a commondir */
    GIT_TRIGGER_CONFIG,   /* config or config.worktree */
    GIT_TRIGGER_INCLUDE,  /* of one of those */
    GIT_TRIGGER_HOOKS,    /* a directory that core.hooksPath names */
    GIT_TRIGGER_HOOK,     /* a hook, or another file in .git/hooks */
    GIT_TRIGGER_PROGRAM,  /* a file that a command in the settings names */
    GIT_TRIGGER_TODO,     /* of a rebase */
    GIT_TRIGGER_STRATEGY, /* likewise; git runs git-merge-STRATEGY */
    GIT_TRIGGER_OPTIONS,  /* of a cherry-pick or a revert, with its strategy */
};

/* A work tree with its git directory, or one of those alone. Paths are clean and link-free. */
struct git_repository {
    const char *top;          /* or NULL */
    const char *own, *common; /* NULL if `top` has a .git that leads nowhere */
    dev_t device;             /* with `inode`: of `common` */
    ino_t inode;
    size_t hash_size;
    const struct git_repository *superproject; /* whose index has a gitlink to it, or NULL */
    struct listing index;                      /* see git_listing.h */
};

struct git_trigger {
    const char *path; /* link-free, unless it is itself a link; it may be absent */
    enum git_trigger_kind kind;
    const char *name;   /* as git asks for it */
    const char *target; /* of a link; or of a pointer, resolved, if that can be told */
    const struct git_repository *repository;
};

/* A repository's are together, and each comes after those that name it. */
struct git_trigger_list {
    struct git_trigger *items;
    size_t count;
};

/* The suffix of a file that was renamed because it is held. Such a file is not a hook. */
#define GIT_HELD_SUFFIX ".held"

/* Set the first group of fields. */
struct git_triggers {
    struct scan *scan;
    const struct git_plan *plan; /* for `roots` and `callers` */

    LIST(struct git_repository *) repositories;
    struct git_trigger_list list;
    size_t visited; /* of the repositories */
    json_t *seen;
};

/* Adds the repository that git would find in the link-free DIRECTORY, and all that it leads to. */
void git_triggers_add(struct git_triggers *triggers, const char *directory);
/* The same for the repository around the workdir, and for each that the scan has found. */
void git_triggers_add_all(struct git_triggers *triggers);
void git_triggers_free(struct git_triggers *triggers);

/* Whether git finds other files by this one. */
bool git_trigger_names_others(const struct git_trigger *trigger);
/* The one of the plan's `roots` that holds PATH, or NULL. */
const char *git_root_of(const struct git_plan *plan, const char *path);

/* Ends with NULL. */
extern const char *const git_hook_names[];
/* Whether the value of ITEM is a command that ordinary use of git runs. An alias runs only when asked for. */
bool git_item_is_command(const struct git_item *item);
