/* What the files that plan for git share. Private to this directory. */
#pragma once

#include "sandbox/plan/git_filter.h"
#include "sandbox/plan/inherit.h"
#include "sandbox/plan/search.h"

/* git.c: where repositories are. */

/* The repository outside WORKDIR that provably belongs to it, as a worktree or a submodule; or NULL. */
const char *git_common_directory(const struct host *host, const char *workdir);
/* The work tree that a submodule's REPOSITORY names, or NULL. */
const char *git_submodule_worktree(const struct host *host, const char *repository);
/* Follows the path in FILE, after PREFIX, from the directory that holds FILE. NULL if there is none. */
const char *git_follow_pointer(const struct host *host, const char *file, const char *prefix);
bool git_is_repository(const struct host *host, const char *directory);
/* The repository that the git directory OWN belongs to: OWN itself, unless it is a linked worktree's. */
const char *git_common_of(const struct host *host, const char *own);
/* The text of the regular file at the link-free PATH; NULL if it is none, too large, or has a NUL. */
const char *git_read_text(const struct host *host, const char *path);

/* git_settings.c: the caller's configuration. */

/* A row of `inherit.settings` with `format: git`, whose file is at PATH. */
void git_settings_plan(struct planner *planner, const struct settings_file *row, const char *path);
/* The settings in ENVIRONMENT's GIT_CONFIG_COUNT, GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n. */
void git_settings_plan_variables(struct planner *planner, json_t *variables, char *const *environment);
/* Parses TEXT, of the file at PATH, into CONFIG, notes what the plan must know of it, and filters it. */
struct git_filtered git_filter_text(struct planner *planner, const char *path, const char *text,
                                    const struct string_list *drop, struct git_config *config);
/* The absolute path in a setting's VALUE, or NULL. A relative one counts only with a DIRECTORY. */
const char *git_named_path(const struct planner *planner, const char *directory, const char *value);
bool git_item_includes(const struct git_item *item);
/* Whether a row of `inherit.settings` has the key of ITEM under `read`. */
bool git_item_names_file(const struct planner *planner, const struct git_item *item);
/* git silently ignores a missing file, so this adds a notice if the jail lacks the PATH that ITEM names. */
void git_report_if_missing(struct planner *planner, const struct git_item *item, const char *path);

/* git_signing.c */
void git_signing_note(struct planner *planner, const struct git_item *item);
void git_signing_explain(struct planner *planner);

/* git_repository.c: the workdir's repositories. A tool can forge their files, so those grant nothing. */

/* Whether PATTERN, of `workdir.protect`, is for a repository's configuration. */
bool git_is_config_pattern(const char *pattern);
/* After the policy's grants: extends the rules to a separate git directory that a grant exposes. */
void git_repository_find_separate(struct planner *planner);
/* After SEARCH has run, and before the masks are sorted. */
void git_repository_plan(struct planner *planner, const struct search *search);
/* After the environment is planned: adds git's notices if the command names git. */
void git_explain(struct planner *planner);
