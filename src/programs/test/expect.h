/* A case's `expect`. */
#pragma once

#include "programs/test/reader.h"

extern const struct usage_kind {
    const char *key, *field; /* in a suite, and in a result's `usage` */
    int (*parse)(uint64_t *, const char *, struct error *);
} usage_kinds[USAGE_KINDS];
extern const char *const violation_fields[VIOLATION_FIELDS + 1];

/* Each key comes from OWN, or else from DEFAULTS. Either may be NULL. */
int expect_read(struct expectation *out, const struct suite_reader *reader, const struct node *own,
                const struct node *defaults, struct error *err);
