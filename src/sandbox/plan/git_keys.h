/* Which settings a tool may change in a repository's configuration: those that make the host run nothing. */
#pragma once

#include "sandbox/plan/git_config.h"

/* What a new value is checked against. */
struct git_keys_context {
    struct arena *arena;
    const struct git_config *before, *after;
    bool has_unscoped_credential; /* see git_filter_is_unscoped */
    /* Whether no jail can have put a repository at PATH, which is absolute or relative. */
    bool (*is_safe_directory)(const void *owner, const char *path);
    const void *owner;
};

/* Each gives the reason why the change is refused, or NULL. ITEM may be a header. */
const char *git_keys_refuse_addition(const struct git_keys_context *context, const struct git_item *item);
const char *git_keys_refuse_removal(const struct git_keys_context *context, const struct git_item *item);
/* For a setting that keeps its name and value, as its remote, branch or submodule is renamed. */
const char *git_keys_refuse_move(const struct git_item *item);
/* For a repository without a mask: also allows what `git init` and `git lfs install` write. */
const char *git_keys_refuse_in_new_repository(const struct git_keys_context *context,
                                              const struct git_item *item);
