/*
 * The jail's file system and environment, as data. Planning reads the host and changes nothing there, except
 * that it makes a missing kept home or state directory. sandbox/init applies a plan; sandbox/monitor explains
 * refusals by it.
 */
#pragma once

#include <sys/stat.h>

#include "lib/policy/policy.h"
#include "lib/result/notices.h"
#include "sandbox/plan/caller.h"
#include "sandbox/plan/git_triggers.h"
#include "sandbox/plan/interruption.h"
#include "sandbox/plan/stamps.h"

#define PLAN_HOSTNAME "tooljail" /* without `inherit.hostname` */

/* Where two have the same path, layout.c's `precedence` decides. */
enum mount_kind {
    MOUNT_LINK,     /* a symbolic link; `source` is its target */
    MOUNT_SKELETON, /* an empty, read-only directory that holds mount points */
    MOUNT_FILE,     /* a generated file; `source` is its `size` bytes */
    MOUNT_SCRATCH,  /* private, writable, in memory */
    MOUNT_READ,     /* `source` on the host, as are the next four */
    MOUNT_OVERLAY,  /* copy-on-write: its changes go to scratch space */
    MOUNT_WRITE,
    MOUNT_DEVICE,
    MOUNT_KEPT_HOME, /* the only one whose `source` is not its `path` */
    MOUNT_PROC,
    MOUNT_PTS,
};

/* The items of the lists below start with a clean, link-free path, and are sorted by path_compare. */
struct mount {
    const char *path;
    enum mount_kind kind;
    const char *source;
    size_t size;
    mode_t type;  /* S_IFDIR and the like */
    dev_t device; /* with `inode`: what `source` was when planned */
    ino_t inode;
    size_t number;        /* names its directory in scratch space */
    bool follows_host;    /* a MOUNT_FILE that a session's later plans make anew */
    bool staged;          /* a MOUNT_WRITE whose writes go to a layer */
    bool optional;        /* the jail goes without it if it is out of reach */
    bool lost_credential; /* a MOUNT_FILE that is a copy of settings, and lacks one that the host's has */
    bool make_point;      /* its mount point lies in the jail's own space, not in the user's tree */
};

/* One `hide`, `protect` or `review` entry. */
struct rule {
    bool hides;
    bool reviews;        /* it protects, but see plan/review.h */
    const char *pattern; /* absolute */
    const char *key;     /* as in "workdir.hide" */
    const char *hint;
    bool is_git_config;   /* protects a repository's config or config.worktree */
    bool is_secret;       /* of `workdir.secrets` */
    bool lost_credential; /* its `copy` is of a repository's configuration, and lacks one */
    bool has_ca;          /* its `copy` gets the jail's CA; see ca_bundle.h */
    const char *copy;     /* or NULL: a text that the mask shows, read-only, in place of the file's */
};

/* A mask is a mount over a path that a rule matches. A pin keeps a directory or link from being moved. */
struct ruled_path {
    const char *path;
    const struct rule *rule;
};

/* A directory in which a rule matches a name that does not exist yet, so that nothing can mask it. */
struct absent_name {
    const char *path;
    const char *source; /* the same directory on the host */
    const char *name;   /* a pattern */
    const struct rule *rule;
};

struct ruled_paths {
    struct ruled_path *items;
    size_t count;
};

/* What the scan of the workdir found when the call began. Empty for a scratch workdir. */
struct project_plan {
    struct name_lists names;
    struct marks marks;
    struct listings listings;
    struct string_list directories; /* see struct scan */
    struct git_trigger_list triggers;
    struct string_list tops;    /* of the work trees */
    struct string_list granted; /* the paths that the policy grants by name */
    struct string_list shown;   /* the marks of the secrets that the jail has */
    LIST(ino_t) withheld;       /* the others */
};

struct plan {
    struct arena arena;
    const char *workdir, *cwd, *home, *hostname;
    struct timespec began; /* before the host was looked at; CLOCK_REALTIME_COARSE, as on files */
    enum workdir_mode mode;
    uint64_t scratch_size;   /* or UNLIMITED */
    uint64_t visible_memory; /* what the tool is told that the machine has; 0 for the host's */
    LIST(struct mount) mounts;
    struct ruled_paths masks, pins;
    LIST(struct absent_name) absent_names;
    LIST(const struct rule *) hidden;  /* every `hide` rule, whether or not it needed a mask */
    struct ruled_paths hidden_secrets; /* the same for `workdir.secrets`, which has a rule for each file */
    struct {
        struct string_list patterns;      /* absolute */
        struct string_list present;       /* what they match, and the links that lead there; sorted */
        struct string_list literal, wild; /* the patterns again: as sorted paths, or with their wildcards */
    } reviewed;
    struct string_list environment;        /* NAME=VALUE, and a last NULL */
    struct string_list withheld_variables; /* the names of the caller's others */
    struct entry_list temporary;           /* `filesystem.temporary`, also where a variable has moved it */
    struct notices notices;                /* for the result */
    struct notices notices_on_failure;     /* the same, but only if the call fails */
    bool may_run_scripts;                  /* see scripts.h */
    struct git_plan git;
    struct project_plan project;

    /* Only for a request that `lasts`. See update.h. */
    const struct plan_origin *origin;
    struct stamps stamps;
    struct arena update_arena; /* what only the latest plan needs */
};

struct plan_request {
    const struct policy *policy;
    const struct caller *caller;
    const char *workdir;          /* as the caller gave it, or NULL */
    const char *cwd;              /* likewise */
    struct string_list own_files; /* tooljail's own, absolute: never writable from the jail */
    struct string_list hidden;    /* likewise, and link-free: never visible */
    const char *root;             /* or NULL: a directory at or above the workdir whose rules hold as well */
    struct string_list secret_files;         /* absolute: never visible */
    struct variable_list stand_ins;          /* of the secrets */
    bool foresees_scripts;                   /* or `may_run_scripts` is simply true */
    bool own_ca;                             /* see ca_bundle.h */
    char *const *environment;                /* the caller's */
    char *const *client_environment;         /* or NULL: that of a service's client, which is not trusted */
    char *const *argv;                       /* or NULL; only to choose the notices */
    const char *resolver;                    /* the address of the jail's name server */
    const struct interruption *interruption; /* or NULL */
    /*
     * For a session, whose calls each get their environment and notices from call_plan.h. The policy, the
     * caller, `hidden`, `root`, `resolver` and both environments must then last as long as the plan.
     */
    bool lasts;
    const struct plan *previous; /* set by plan_update */
};

/* What a session's later plans keep of its first. */
struct plan_origin {
    struct plan_request request;
    const char *git_common; /* these two: as in struct planner */
    struct string_list prefixes;
};

/* OUT needs plan_free whether or not this succeeds. */
int plan_build(struct plan *out, const struct plan_request *request, struct error *err);
void plan_free(struct plan *plan);

/* The innermost mount at or above the clean PATH. There always is one. */
const struct mount *plan_mount_at(const struct plan *plan, const char *path);
/* The same, but for a generated file or link, which is a plain entry, that of its directory. */
const struct mount *plan_space_at(const struct plan *plan, const char *path);
/* The innermost mask at or above PATH, or NULL. */
const struct ruled_path *plan_mask_at(const struct plan *plan, const char *path);
/* The pin at exactly PATH, or NULL. */
const struct ruled_path *plan_pin_at(const struct plan *plan, const char *path);
/* The rule that forbids creating PATH, or NULL. Any other rule takes precedence over one for review. */
const struct rule *plan_absent_name_at(const struct plan *plan, const char *path);
/* The same for PATH or a directory above it, which the host may have made since. */
const struct rule *plan_absent_name_above(const struct plan *plan, const char *path);
/* The rule, if any, that forbids making, changing or removing PATH. A LINK could lead to names beneath it. */
const struct rule *plan_forbids(const struct plan *plan, const char *path, bool link);
/* The first `hide` rule that matches PATH, a directory above it, or what it is a backup of; or NULL. */
const struct rule *plan_hides(const struct plan *plan, const char *path);

/* Whether the sorted PATHS have PATH. */
bool plan_list_has(const struct string_list *paths, const char *path);
/* The innermost of them that is at or above the clean PATH, or NULL. */
const char *plan_list_above(const struct string_list *paths, const char *path);
/* The first of the unsorted PATHS that is at or above it, or NULL. */
const char *plan_list_containing(const struct string_list *paths, const char *path);
/* Whether one of PATTERNS matches PATH or a directory above it. */
bool plan_entries_match(const struct entry_list *patterns, const char *path);
/* Of the sorted LIST, the items at or above the clean PATH, the innermost first. */
struct ruled_paths plan_items_above(struct arena *arena, const struct ruled_paths *list, const char *path);
/* Whether a grant is mounted at or beneath the clean DIRECTORY. */
bool plan_has_grant_beneath(const struct plan *plan, const char *directory);

/* Whether the tool can change any of the host's files, at once or by a commit. */
bool plan_writes_to_host(const struct plan *plan);
/* Whether `filesystem.temporary` matches PATH or a directory above it. */
bool plan_is_temporary(const struct plan *plan, const char *path);
/* Whether many programs keep their files in the clean PATH, as in /var and ~/.config. */
bool plan_is_shared_directory(const char *home, const char *path);

/* The name in the jail's scratch space of what a MOUNT_SCRATCH holds, or a MOUNT_OVERLAY's layers. */
const char *plan_scratch_name(char out[32], const struct mount *mount);
/* The same for the file that a mask with a `copy` shows. */
const char *plan_copy_name(char out[32], const struct ruled_path *mask);

/* The key of the mark which records that a jail made the repository in the host's directory TOP. */
const char *project_made_mark(struct arena *arena, const char *top);

/* Whether it is a link, a skeleton directory or a generated file, with nothing of the host's behind it. */
bool mount_is_generated(const struct mount *mount);
/* Whether the tool can make files in it. */
bool mount_is_writable(const struct mount *mount);
/* Whether the mount shows the user's own files at their own path. */
bool mount_is_grant(const struct mount *mount);
