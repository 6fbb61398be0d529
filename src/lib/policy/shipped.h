/*
 * The documents that are built into the binary. embed.c writes the definition. Their nodes hold no pointer,
 * since the loader would relocate each at every start, whether or not a policy is then read.
 */
#pragma once

#include <stdint.h>

#include "lib/policy/document.h"

/* As struct node. Its items follow it, in a map each after its key. */
struct shipped_node {
    uint32_t text; /* an offset in `texts` */
    uint32_t count, line, column;
    uint8_t kind;
    bool plain, folded;
};

struct shipped_document {
    const char *name;
    const struct shipped_node *nodes;
    const char *texts;
};

/* Ends with a NULL name. */
extern const struct shipped_document shipped_policies[];

/* The document as a tree in ARENA. */
const struct node *shipped_root(struct arena *arena, const struct shipped_document *document);
/* Only the value at KEY of its top map, or NULL. */
const struct node *shipped_member(struct arena *arena, const struct shipped_document *document,
                                  const char *key);
