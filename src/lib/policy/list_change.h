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

/* An item of `remove`, to match against the inherited items. Both are compared as printed. */
struct removal {
    const struct type *type; /* of an item */
    const struct node *node; /* as it was written */
    const void *value;       /* as it was read. A row is matched only by the keys that NODE has */
    const char *home;
};

/* ITEM as text, with those of its keys that the removal gives, and with `~` for the home. */
const char *removal_describe(const struct removal *removal, const void *item, struct arena *arena);
/* Replaces LIST with one that lacks the items that match. Returns whether there were any. */
bool removal_apply(const struct removal *removal, struct any_list *list, struct arena *arena);
/* Sets the error for a removal that matches nothing in LIST, with the item that was most likely meant. */
void removal_explain(const struct removal *removal, const struct any_list *list, struct error *err);
