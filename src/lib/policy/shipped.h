/* The documents that are built into the binary. embed.c writes the definition. */
#pragma once

#include "lib/policy/document.h"

struct shipped_document {
    const char *name;
    const struct node *root;
};

/* Ends with a NULL name. */
extern const struct shipped_document shipped_policies[];
