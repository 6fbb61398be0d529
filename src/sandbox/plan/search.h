/* Finds on the host what the `hide` and `protect` patterns match. Patterns with one start share one walk. */
#pragma once

#include "sandbox/plan/host.h"
#include "sandbox/plan/plan.h"

/* A rule, and the part of its pattern that is still to be matched. */
struct search_state {
    const struct rule *rule;
    const char *rest;
};

struct search_states {
    struct search_state *items;
    size_t count;
};

struct search_visit {
    const char *path;
    struct search_states states;
};

/* Set the first three fields, add rules, run, and read the results, which are host paths in no order. */
struct search {
    const struct host *host;
    /* Whether anything at or beneath DIRECTORY can be seen from the jail. */
    bool (*is_visible)(const void *owner, const char *directory);
    const void *owner;

    struct ruled_paths matches;
    struct ruled_paths links; /* those that lead to a match */
    LIST(struct absent_name) absent_names;
    LIST(struct search_visit) queue;
};

/* PATTERN is relative to the link-free DIRECTORY. */
void search_add(struct search *search, const struct rule *rule, const char *directory, const char *pattern);
void search_run(struct search *search);
/* The first of MATCHES whose rule hides, or NULL. */
const struct ruled_path *search_first_hidden(const struct ruled_paths *matches);
/* Whether PATH is hidden, by a pattern of PLAN or by one of the sorted MATCHES at or above it. */
bool search_hides(const struct plan *plan, const struct ruled_paths *matches, const char *path);
