/* What `learn` never proposes, whoever says yes. Pure. Each check returns the reason to deny, or NULL. */
#pragma once

#include "lib/policy/policy.h"

/* Paths are clean and free of links. The lists hold patterns (base/glob.h). */
struct denylist {
    struct arena *arena;
    const char *home, *workdir;
    struct string_list hidden;    /* never granted */
    struct string_list read_only; /* never granted for writing */
};

/* Adds what POLICY hides, protects and reviews, and the toolchains that it grants where present. */
void denylist_add_policy(struct denylist *denylist, const struct policy *policy);

/* Adds every pattern of what the host runs or reads as configuration, so that their links can be followed. */
void denylist_list_read_only(struct string_list *out, const struct denylist *denylist);

/* Why PATH must not be within a grant. */
const char *denylist_check_entry(const struct denylist *denylist, const char *path, bool writes);
/* Why PATH must not be a grant itself, as far as its name tells. */
const char *denylist_check_grant(const struct denylist *denylist, const char *path, bool directory,
                                 bool writes);
const char *denylist_check_host(const struct network_rule *rule);
