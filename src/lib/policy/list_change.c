/* Reads the forms that a list can be given in, and takes inherited items out of it. */
#include "lib/policy/list_change.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/spelling.h"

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

/* ITEM as it is printed. Of a row, only the keys that the removal gives, with null for one that it lacks. */
static json_t *compared_part(const struct removal *removal, const void *item)
{
    AUTO_JSON json_t *whole = schema_export(removal->type, item);
    if (removal->type->kind != TYPE_SECTION)
        return json_incref(whole);
    json_t *part = json_object();
    for (const struct field *field = removal->type->fields; field->name; field++) {
        json_t *member = json_object_get(whole, field->name);
        if (node_get(removal->node, field->name))
            json_object_set(part, field->name, member ? member : json_null());
    }
    return part;
}

static void add_value(struct buffer *out, const json_t *value, const char *home)
{
    const char *text = json_string_value(value);
    AUTO_FREE char *other = text ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    if (text && path_within(text, home))
        buffer_printf(out, "~%s", text + strlen(home));
    else
        buffer_add_text(out, text ? text : other);
}

const char *removal_describe(const struct removal *removal, const void *item, struct arena *arena)
{
    AUTO_JSON json_t *part = compared_part(removal, item);
    AUTO_BUFFER struct buffer text = {0};
    if (!json_is_object(part)) {
        add_value(&text, part, removal->home);
        return arena_copy(arena, buffer_text(&text));
    }
    const char *key;
    json_t *value;
    json_object_foreach (part, key, value) {
        buffer_printf(&text, "%s%s: ", text.length ? ", " : "", key);
        add_value(&text, value, removal->home);
    }
    return arena_printf(arena, "{%s}", buffer_text(&text));
}

bool removal_apply(const struct removal *removal, struct any_list *list, struct arena *arena)
{
    AUTO_JSON json_t *unwanted = compared_part(removal, removal->value);
    size_t size = removal->type->size;
    struct any_list rest = {0};
    for (size_t i = 0; i < list->count; i++) {
        AUTO_JSON json_t *item = compared_part(removal, list->items + i * size);
        if (json_equal(item, unwanted))
            continue;
        rest.items = arena_grow(arena, rest.items, rest.count, size);
        memcpy(rest.items + rest.count++ * size, list->items + i * size, size);
    }
    bool found = rest.count < list->count;
    *list = rest;
    return found;
}

void removal_explain(const struct removal *removal, const struct any_list *list, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *given = removal_describe(removal, removal->value, &arena), *above = NULL;
    struct string_list items = {0};
    for (size_t i = 0; i < list->count; i++) {
        LIST_ADD(&arena, &items, removal_describe(removal, list->items + i * removal->type->size, &arena));
        if (removal->type->is_path && path_within(given, items.items[i]))
            above = items.items[i];
    }
    const char *nearest = spelling_nearest(given, &items);
    error_format(err, 0, "'%.300s' is not inherited, so it cannot be removed", given);
    if (above)
        error_append(err, "only a whole entry can, as '%.300s'", above);
    else if (nearest)
        error_append(err, "did you mean '%s'?", nearest);
    else
        error_append(err, "tooljail check prints the entries of a policy");
}
