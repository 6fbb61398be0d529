/* The policies that a request may name, and what the store may keep of each. */
#pragma once

#include "lib/policy/policy.h"
#include "sandbox/plan/caller.h"

enum {
    CATALOG_OUTPUT_MAX = 12 << 20 /* of one stream, or of one file; in base64, the longest line */
};

/* A policy, with the document and the hash that are recorded for it. */
struct catalog_entry {
    struct policy policy;
    struct buffer document;
    char sha256[POLICY_SHA256_SIZE];
    bool has_default_wall_time; /* the service's, since the policy sets none; a lasting call is free of it */
};

/* A zeroed catalog is empty. */
struct catalog {
    struct arena arena;
    struct catalog_entry *items;
    size_t count;
};

/*
 * Loads each NAME.yaml, NAME.yml and NAME.json of DIRECTORY; or, if that is NULL, the shipped policies that
 * are no wider than `default`. All or nothing: CATALOG is replaced only on success.
 */
int catalog_load(struct catalog *catalog, const char *directory, const struct caller *caller,
                 struct error *err);
void catalog_free(struct catalog *catalog);
/* Or NULL. */
const struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name);

/*
 * Withholds from DOCUMENT the variables that REQUESTED, a request's `env` or NULL, has set, and those of the
 * operator's that look like credentials.
 */
void catalog_withhold(json_t *document, const json_t *requested);
/* Withholds, and then exports as policy_export does, so the hash reveals nothing of what is withheld. */
void catalog_export_document(struct buffer *line, char sha256[POLICY_SHA256_SIZE], json_t *document,
                             const json_t *requested);
/* The same, into the `document` and `sha256` of ENTRY. */
void catalog_export(struct catalog_entry *entry, const struct policy *policy, const json_t *requested);
