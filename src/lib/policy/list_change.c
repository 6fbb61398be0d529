/* Reads the forms that a list can be given in. */
#include "lib/policy/list_change.h"

#include <string.h>

const struct node *list_item(const struct given_items *items, size_t index)
{
    return items->node->kind == NODE_LIST ? items->node->items[index].value : items->node;
}

/* NODE may be NULL. */
static struct given_items items_of(const struct type *item, const struct node *node)
{
    if (node && node->kind == NODE_LIST)
        return (struct given_items){node, node->count};
    return (struct given_items){node, node && !schema_is_absent(item, node)};
}

/* A forgotten dash, comma or bracket gives one long string, which would be a rule that matches nothing. */
static int refuse_run_on_items(const struct given_items *items, const struct node **bad_node,
                               struct error *err)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct node *item = *bad_node = list_item(items, i);
        if (item->folded || (item->plain && strstr(item->text, ", ")))
            return error_set(err, 0,
                             "'%.200s' reads as one item; write a list as [a, b], or put quotes around it",
                             item->text);
    }
    return 0;
}

static int read_form(struct list_change *out, const struct type *item, const struct node *node,
                     struct error *err)
{
    const struct node *replace = node_get(node, "replace");
    const struct node *remove = node_get(node, "remove"), *add = node_get(node, "add");
    if (replace) {
        *out = (struct list_change){.replaces = true, .added = items_of(item, replace)};
        return node->count > 1 ? error_set(err, 0, "'replace' must be the only key here") : 0;
    }
    if (remove || add) {
        *out = (struct list_change){.removed = items_of(item, remove), .added = items_of(item, add)};
        if (node->count > (size_t)(remove != NULL) + (add != NULL))
            return error_set(err, 0, "'remove' and 'add' must be the only keys here");
        return 0;
    }
    *out = (struct list_change){.added = items_of(item, node)};
    if (node->kind == NODE_MAP && item->kind != TYPE_SECTION)
        return error_set(err, 0, "expected a list, {remove: [...], add: [...]} or {replace: [...]}");
    return 0;
}

int list_change_read(struct list_change *out, const struct type *type, const struct node *node, bool inherits,
                     const struct node **bad_node, struct error *err)
{
    *bad_node = node;
    if (read_form(out, type->item ? type->item : type, node, err) < 0)
        return -1;
    if (type->sparse && out->added.count == 0)
        return error_set(err, 0, "an empty list could mean none or all; list some, or leave the key out");
    /* Beside `remove` or `add`, an empty list plainly means that nothing changes. */
    if (inherits && node->kind != NODE_MAP && out->added.count == 0)
        return error_set(err, 0,
                         "an empty list would keep all that is inherited, since lists append; "
                         "write {replace: []} to empty it, or leave the key out");
    if (refuse_run_on_items(&out->removed, bad_node, err) < 0)
        return -1;
    return refuse_run_on_items(&out->added, bad_node, err);
}
