/* What the supervisor needs of a plan to make git work in the jail. Paths are clean and link-free. */
#pragma once

#include <stdbool.h>

#include "lib/result/notices.h"
#include "sandbox/plan/git_config.h"

/* A work tree in which the jail hides files. */
struct git_hidden_files {
    const char *top, *index, *exclude;
    bool has_exclude;
    size_t hash_size;
    struct string_list paths; /* relative to `top`; sorted, and none beneath another */
};

struct git_plan {
    /* Whether the policy protects them in the workdir's repository, and so in every other. */
    bool protects_settings, protects_hooks;
    struct string_list roots; /* the workdir, and then its repository if that lies outside */
    const char *home;
    struct git_config callers;        /* of the caller's own settings, those that name hooks or a command */
    struct string_list callers_files; /* where those settings are; these may have links */
    struct string_list templates;     /* each that git may take for init.templateDir; likewise */

    struct notices notices;     /* for the result, but only if git runs */
    struct string_list configs; /* protected files, present or not, whose harmless keys the tool may change */
    struct string_list writable; /* on the host: where a jail may have left a repository, with its hooks */
    struct string_list ignore_files; /* each that git may take for core.excludesFile; these may have links */
    bool has_unscoped_credential;    /* see git_filter_is_unscoped */
    LIST(struct git_hidden_files) hidden_files;
    struct {
        bool commits, tags, with_ssh;
    } signing;
    const char *top; /* of the work tree that the workdir is a part of, if the jail lacks that; or NULL */
};
