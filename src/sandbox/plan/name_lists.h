/* The names that count in any directory of the workdir: `workdir.secrets` and `workdir.review_beneath`. */
#pragma once

#include "lib/policy/policy.h"

enum secret_kind {
    SECRET_NONE,
    SECRET_ALWAYS,
    SECRET_IF_CREDENTIAL,
    SECRET_IF_KEY,
};

/* The literal prefix and suffix of a pattern rule out most names, which keeps a scan fast. */
struct name_pattern {
    const struct entry *entry;
    const char *tail;
    size_t head_length, tail_length;
    char first, last; /* of any name that matches, or '\0' */
};

struct name_patterns {
    struct name_pattern *items;
    size_t count;
};

struct name_lists {
    struct name_patterns reviewed, files, settings, keys, except;
};

void name_lists_compile(struct name_lists *out, struct arena *arena, const struct workdir_policy *policy);
/* The same text for the same patterns. */
const char *name_lists_describe(struct arena *arena, const struct name_lists *names);

/* Under which condition a file of this NAME, or a backup of one, is a secret. */
enum secret_kind name_lists_secret(const struct name_lists *names, const char *name);
/* The entry of `workdir.review_beneath` for it, or NULL. */
const struct entry *name_lists_reviewed(const struct name_lists *names, const char *name);
/* Whether either of those has it. */
bool name_lists_have(const struct name_lists *names, const char *name);
/* Whether `workdir.secrets.except` has it. */
bool name_lists_except(const struct name_lists *names, const char *name);
bool name_lists_have_secrets(const struct name_lists *names);
