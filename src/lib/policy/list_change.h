/* What a document does to a list: it adds items, removes inherited ones, or replaces them all. */
#pragma once

#include "lib/policy/schema.h"

struct given_items {
    const struct node *node; /* a list, or a single item that is short for a list */
    size_t count;
};

/* Applied in this order. */
struct list_change {
    bool replaces;
    struct given_items removed, added;
};

/* NODE is the value for a list of TYPE, which INHERITS items or not. *BAD_NODE is where an error lies. */
int list_change_read(struct list_change *out, const struct type *type, const struct node *node, bool inherits,
                     const struct node **bad_node, struct error *err);
const struct node *list_item(const struct given_items *items, size_t index);
