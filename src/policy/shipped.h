/* The policies that are built into the binary. embed.c writes the definition. */
#pragma once

#include "policy/document.h"

struct shipped_policy {
    const char *name;
    const struct node *root;
};

/* Ends with a NULL name. */
extern const struct shipped_policy shipped_policies[];
