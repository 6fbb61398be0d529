/* What `learn` never proposes, whoever says yes. Pure. Each judgement is the reason, or NULL for none. */
#pragma once

#include "lib/policy/policy.h"

/* Paths are clean and free of links. The lists hold patterns (base/glob.h). */
struct guard {
    struct arena *arena;
    const char *home, *workdir;
    struct string_list hidden;    /* never granted */
    struct string_list read_only; /* never granted for writing */
};

/* Adds what POLICY hides, protects and reviews, and the toolchains that it grants where present. */
void guard_add_policy(struct guard *guard, const struct policy *policy);

/* Adds the patterns of what else the host runs or obeys, for following their links. */
void guard_list_obeyed(struct string_list *out, const struct guard *guard);

/* Why PATH must not be within a grant. */
const char *guard_entry(const struct guard *guard, const char *path, bool writes);
/* Why PATH must not be a grant itself, as far as its name tells. */
const char *guard_grant(const struct guard *guard, const char *path, bool directory, bool writes);
const char *guard_host(const struct network_rule *rule);
