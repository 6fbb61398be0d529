/* The policies that a request may name. */
#pragma once

#include "plan/caller.h"
#include "policy/policy.h"

/* A zeroed catalog is empty. */
struct catalog {
    struct arena arena;
    struct policy *items;
    size_t count;
};

/*
 * Loads each NAME.yaml, NAME.yml and NAME.json of DIRECTORY; or, if that is NULL, the shipped policies.
 * All or nothing: CATALOG is replaced only on success.
 */
int catalog_load(struct catalog *catalog, const char *directory, const struct caller *caller,
                 struct error *err);
void catalog_free(struct catalog *catalog);
/* Or NULL. */
const struct policy *catalog_find(const struct catalog *catalog, const char *name);
