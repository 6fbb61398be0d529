/* What the tool gets of the caller's: toolchains, settings and caches. Private to this directory. */
#pragma once

#include "sandbox/plan/planner.h"

/* moved.c: fills the planner's `filesystem` and `settings` from the policy and `inherit.moved_by`. */
void moved_plan(struct planner *planner);
/* Adds scratch space for each moved directory that the layout has no writable mount for. */
void moved_plan_space(struct planner *planner);
/* Where the caller's variable has moved LOCATION, or NULL. Of a list, as in GOPATH, the first counts. */
const char *moved_destination(const struct planner *planner, const struct variable *location);
/* Where the caller's variables have moved PATH, or PATH. */
const char *moved_path(const struct planner *planner, const char *path);

/* inherit.c. The layout is sorted while these run; their grants are added to it afterwards. */

/* Why FOUND, which exists, is never granted implicitly; or NULL. */
const char *inherit_refusal(const struct planner *planner, const struct host_path *found);
/* Whether the jail has, or is to have, the host's file at the link-free PATH. */
bool inherit_is_shown(const struct planner *planner, const char *path);
/* Whether the jail has each of the links that led to FOUND. */
bool inherit_has_links(const struct plan *plan, const struct host_path *found);
/* Grants FOUND as MOUNT_READ or MOUNT_OVERLAY, unless missing or refused. Returns whether the jail has it. */
bool inherit_grant(struct planner *planner, const struct host_path *found, enum mount_kind kind);
/* Sets the planner's `logical_cwd` and `runtime_directory`. */
void inherit_plan_shell_directories(struct planner *planner);

/* toolchains.c: `inherit.path` and `inherit.paths`. Adds to the planner's `prefixes`. */
void toolchains_plan(struct planner *planner);

/* recorded.c: `recorded_in`, for ROW's file, which holds TEXT and names CACHES. */
void recorded_plan(struct planner *planner, const struct settings_file *row, const char *text,
                   const struct string_list *caches);
/* Puts scratch space in the place of each directory that it found, and of every grant to read within one. */
void recorded_empty(struct planner *planner);

/* settings.c: `inherit.settings`. */
void settings_plan(struct planner *planner);
/* The text of the regular file FOUND, without a byte order mark; or NULL, with a notice if it is there. */
const char *settings_read(struct planner *planner, const struct host_path *found);
/*
 * Grants the absolute PATH that a setting in the file SOURCE names, unless a jail could have written SOURCE.
 */
void settings_grant_named(struct planner *planner, const struct host_path *source, const char *path,
                          enum mount_kind kind);
/* Turns each of the planner's `copies` into a file or a mask, or drops it if one of MATCHES hides it. */
void settings_place_copies(struct planner *planner, const struct ruled_paths *matches);
