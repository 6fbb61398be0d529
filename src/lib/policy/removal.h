/* Matches an item of `remove` against the inherited items of a list. Both are compared as printed. */
#pragma once

#include "lib/policy/schema.h"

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
