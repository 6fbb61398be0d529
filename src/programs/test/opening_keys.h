/* For each key of a policy, which changes to it can open the jail. */
#pragma once

#include <stdbool.h>

enum opens_when {
    OPENS_WHEN_CHANGED, /* in any way */
    OPENS_WHEN_ADDED,   /* a list of grants */
    OPENS_WHEN_REMOVED, /* a list of rules */
    OPENS_WHEN_RAISED,  /* a uint64_t that is a limit */
    OPENS_WHEN_LATER,   /* in `order` */
    OPENS_NEVER
};

struct opening_key {
    const char *key;
    enum opens_when when;
    const char *const *order; /* its values, from the tightest; ends with NULL */
    bool names_only;          /* a map whose values may be secret */
};

/* A key that has no row opens when it is changed, so that one which is new to the schema is never missed. */
struct opening_key opening_key_find(const char *key);
