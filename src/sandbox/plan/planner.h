/* What the parts of the planner share. Private to this directory. */
#pragma once

#include <jansson.h>

#include "sandbox/plan/command.h"
#include "sandbox/plan/host.h"
#include "sandbox/plan/plan.h"

/* A grant that the caller's environment or settings imply. MOUNT_LINK: only the links that lead to it. */
struct inherited {
    struct host_path found;
    enum mount_kind kind;
};

/* A settings file as the jail is to see it. */
struct settings_copy {
    const char *path; /* clean and absolute, as its program opens it */
    struct host_path found;
    const char *text;
    bool lost_credential, despite_hide;
    bool is_public; /* holds only public keys, and so may appear in a hidden directory of the private home */
};

/* A directory of the caller's PATH that the jail lacks. */
struct withheld_entry {
    struct host_path found;
    size_t position; /* how many that the tool gets came before it */
};

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    struct host host;
    struct command command; /* once the masks are planned */
    const char *git_common; /* the repository of a linked worktree or a submodule, or NULL */
    struct scan scan;
    struct git_triggers triggers;
    const char *kept_home; /* where it is on the host, or NULL */

    /* See inherit.h. The first two are the policy's, with what a variable has moved. */
    struct filesystem_policy filesystem;
    struct settings_list settings;
    LIST(struct host_path) moved_directories;
    LIST(struct inherited) inherited;
    LIST(struct settings_copy) copies;
    const char *logical_cwd, *runtime_directory; /* for PWD and XDG_RUNTIME_DIR; or NULL */
    struct string_list emptied;                  /* by `recorded_in` */
    struct string_list prefixes;                 /* that may be a toolchain's */
    struct string_list path_entries;             /* those of the caller's PATH that the tool gets */
    LIST(struct withheld_entry) withheld_entries;

    LIST(struct mount) fresh_grants; /* in an update: those that a fresh jail would have */
    bool has_fixed_mounts;           /* for a call of a session: nothing can be granted */
};

/* plan.c: all that depends on the command. VARIABLES are from environment_gather. */
void plan_command(struct planner *planner, json_t *variables);

/* update.c. After a session's first plan. */
void update_keep_origin(struct planner *planner);
/* In a later one, after the layout: puts the jail's mounts in the place of those that were planned. */
void update_keep_mounts(struct planner *planner);
/* The same, after the masks. */
void update_finish(struct planner *planner);

/* layout.c: the mounts that every jail has, and the grants. Leaves them sorted. */
int layout_plan(struct planner *planner, struct error *err);
/* Adds a link or a directory of the jail's own, and sets its `type`. */
void layout_add(struct plan *plan, struct mount mount);
/* Sorts the mounts, drops the redundant ones, and sets `make_point`. Call it after adding any. */
void layout_normalize(struct plan *plan);

/* generated.c: the files that the jail has in place of the host's. */
void generated_plan(struct planner *planner);
void generated_add(struct plan *plan, const char *path, const char *text);

/* visible_limits.c: the memory and CPU limits in /sys/fs/cgroup, and the mask of /proc/meminfo. */
void visible_limits_plan(struct planner *planner);
void visible_limits_mask(struct plan *plan);

/* rules.c: gives SEARCH every rule, and runs it. Leaves its matches and links sorted. */
struct search;
void rules_search(struct planner *planner, struct search *search);

/* Whether `filesystem.hide` matches PATH or a directory above. For use before the rules are gathered. */
bool planner_hides(const struct planner *planner, const char *path);

/* masks.c: `hide` and `protect`. */
int masks_plan(struct planner *planner, struct error *err);
/* Adds a mask at PATH, with a copy of RULE. */
void masks_add(struct plan *plan, const char *path, struct rule rule);

/* ca_bundle.c. The files are planned between the layout and the masks. */
void ca_bundle_plan_files(struct planner *planner);
void ca_bundle_plan_variables(json_t *variables, struct arena *arena);

/* command_path.c: the tool's PATH, from the caller's, which may be NULL. */
const char *command_path_plan(struct planner *planner, const char *callers);
/* After that: adds a notice where a withheld directory changes a command. */
void command_path_explain(struct planner *planner);

/* environment.c: the variables that do not depend on the command. */
json_t *environment_gather(struct planner *planner);
/* Adds the rest to VARIABLES, and makes the plan's `environment` of them. */
void environment_finish(struct planner *planner, json_t *variables);
void environment_define(json_t *variables, const char *name, const char *value);
const char *environment_get(char *const *environment, const char *name);
