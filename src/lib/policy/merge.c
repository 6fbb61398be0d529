/* Walks a document and the schema together: maps merge, scalars replace, lists append. */
#include "lib/policy/merge.h"

#include <stdlib.h>
#include <string.h>

#include "lib/policy/list_change.h"
#include "lib/policy/spelling.h"

/* The part of the policy that a node is merged into, with what an error must say of it. */
struct merge_target {
    const struct source *source;
    const struct merge_target *section; /* the one around it; NULL at the top */
    const char *key;                    /* in that section */
    const struct type *type;
    void *value;
    struct string_list *removed; /* the policy's */
    bool is_partial;             /* a row of `remove`, which need not have the keys that a real one must */
};

/* As error_context and error_set, with the position of NODE and the key. */
#define target_context(err, target, node) (prepend_target(err, target, node), error_failure())
#define target_error(err, target, node, ...)                                                                 \
    (error_format(err, 0, __VA_ARGS__), target_context(err, target, node))

static int merge(const struct merge_target *target, const struct node *node, struct error *err);

static void add_dotted_key(struct buffer *out, const struct merge_target *target)
{
    if (!target->section)
        return;
    add_dotted_key(out, target->section);
    buffer_printf(out, "%s%s", out->length ? "." : "", target->key);
}

static void prepend_target(struct error *err, const struct merge_target *target, const struct node *node)
{
    AUTO_BUFFER struct buffer key = {0};
    add_dotted_key(&key, target);
    if (key.length)
        error_prepend(err, "%s", key.data);
    node_prepend_position(err, target->source->name, node);
}

static int expect_scalar(const struct merge_target *target, const struct node *node, struct error *err)
{
    if (node->kind != NODE_SCALAR)
        return target_error(err, target, node, "expected one value, not a %s; put quotes around text with %s",
                            node->kind == NODE_LIST ? "list" : "map",
                            node->kind == NODE_LIST ? "a leading [" : "a leading { or a ': '");
    if (schema_is_absent(target->type, node))
        return target_error(err, target, node, "a value is missing%s",
                            target->type->kind == TYPE_PAIR ? "; for an empty one, write \"\"" : "");
    return 0;
}

static int merge_scalar(const struct merge_target *target, const struct node *node, struct error *err)
{
    if (target->type->nullable && schema_is_absent(target->type, node)) {
        memset(target->value, 0, target->type->size);
        return 0;
    }
    if (expect_scalar(target, node, err) < 0)
        return -1;
    if (target->type->parse(target->value, node->text, target->source, err) < 0)
        return target_context(err, target, node);
    return 0;
}

static int read_choice(unsigned *index, const struct merge_target *target, const struct node *node,
                       struct error *err)
{
    const char *const *choices = target->type->choices;
    if (expect_scalar(target, node, err) < 0)
        return -1;
    for (*index = 0; choices[*index]; ++*index)
        if (strcmp(choices[*index], node->text) == 0)
            return 0;
    error_format(err, 0, "unknown value '%.80s'", node->text);
    spelling_suggest(err, node->text, &(struct string_list){(const char **)choices, *index});
    return target_context(err, target, node);
}

/* Names the sections that do have such a key: the usual cause is wrong indentation. */
static bool suggest_other_sections(const char *name, struct arena *arena, struct error *err)
{
    struct string_list keys = {0};
    AUTO_BUFFER struct buffer found = {0};
    schema_list_keys(&keys, arena, &schema_policy, "");
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i], *dot = strrchr(key, '.');
        if (strcmp(dot ? dot + 1 : key, name) != 0 && strcmp(key, name) != 0)
            continue;
        buffer_add_text(&found, found.length ? " or " : "");
        if (dot)
            buffer_printf(&found, "as '%s' under '%.*s'", dot + 1, (int)(dot - key), key);
        else
            buffer_add_text(&found, "at the top level");
    }
    if (found.length)
        error_append(err, "it belongs %s", buffer_text(&found));
    return found.length > 0;
}

static int unknown_key(const struct merge_target *section, const struct node *key, struct error *err)
{
    AUTO_ARENA struct arena scratch = {0};
    struct string_list names = {0};
    for (const struct field *field = section->type->fields; field->name; field++)
        LIST_ADD(&scratch, &names, field->name);
    error_format(err, 0, "unknown key '%.80s'", key->text);
    if (spelling_nearest(key->text, &names) || !suggest_other_sections(key->text, &scratch, err))
        spelling_suggest(err, key->text, &names);
    return target_context(err, section, key);
}

static struct merge_target target_of(const struct merge_target *section, const struct field *field)
{
    return (struct merge_target){.source = section->source,
                                 .section = section,
                                 .key = field->name,
                                 .type = field->type,
                                 .value = (char *)section->value + field->offset,
                                 .removed = section->removed};
}

static int merge_section(const struct merge_target *section, const struct node *node, struct error *err)
{
    if (node->kind != NODE_MAP && !node_is_null(node))
        return target_error(err, section, node, "expected a map, with keys such as '%s: ...'",
                            section->type->fields[0].name);
    for (size_t i = 0; i < node->count; i++) {
        const struct node *name = node->items[i].key;
        const struct field *field = schema_field(section->type, name->text, strlen(name->text));
        if (!field)
            return unknown_key(section, name, err);
        struct merge_target member = target_of(section, field);
        if (merge(&member, node->items[i].value, err) < 0)
            return -1;
    }
    if (!section->is_partial && section->type->finish && section->type->finish(section->value, err) < 0)
        return target_context(err, section, node);
    return 0;
}

static int read_list_change(struct list_change *change, const struct merge_target *list,
                            const struct node *node, bool inherits, struct error *err)
{
    const struct node *bad_node;
    if (list_change_read(change, list->type, node, inherits, &bad_node, err) < 0)
        return target_context(err, list, bad_node);
    return 0;
}

/* Records that ITEM is removed from the list at TARGET. Returns whether it already was. */
static bool note_removed(const struct merge_target *target, const char *item)
{
    AUTO_BUFFER struct buffer name = {0};
    add_dotted_key(&name, target);
    buffer_printf(&name, " %s", item);
    if (string_list_has(target->removed, name.data))
        return true;
    LIST_ADD(target->source->arena, target->removed, arena_copy(target->source->arena, name.data));
    return false;
}

static int merge_flags(const struct merge_target *target, const struct node *node, struct error *err)
{
    unsigned *flags = target->value, index;
    struct list_change change;
    if (read_list_change(&change, target, node, *flags != 0, err) < 0)
        return -1;
    if (change.replaces)
        *flags = 0;
    for (size_t i = 0; i < change.removed.count; i++) {
        const struct node *item = list_item(&change.removed, i);
        if (read_choice(&index, target, item, err) < 0)
            return -1;
        if (!note_removed(target, item->text) && !(*flags & 1U << index))
            return target_error(err, target, item, "'%s' is not inherited, so it cannot be removed",
                                item->text);
        *flags &= ~(1U << index);
    }
    for (size_t i = 0; i < change.added.count; i++) {
        if (read_choice(&index, target, list_item(&change.added, i), err) < 0)
            return -1;
        *flags |= 1U << index;
    }
    return 0;
}

/* Appends a zeroed item to LIST, and returns it as a target. */
static struct merge_target append(struct any_list *list, const struct merge_target *owner)
{
    const struct type *item = owner->type->item;
    list->items = arena_grow(owner->source->arena, list->items, list->count, item->size);
    struct merge_target target = *owner;
    target.type = item;
    target.value = list->items + list->count++ * item->size;
    return target;
}

static int remove_item(struct any_list *list, const struct merge_target *target, const struct node *node,
                       struct error *err)
{
    struct any_list given = {0};
    struct merge_target item = append(&given, target);
    item.is_partial = true;
    if (merge(&item, node, err) < 0)
        return -1;
    if (item.type->kind == TYPE_SECTION && node->count == 0)
        return target_error(err, target, node,
                            "a row with no key would remove all; write {replace: []} for that");
    struct arena *arena = target->source->arena;
    struct removal removal = {item.type, node, item.value, target->source->home};
    bool was_removed = note_removed(target, removal_describe(&removal, item.value, arena));
    if (removal_apply(&removal, list, arena) || was_removed)
        return 0;
    removal_explain(&removal, list, err);
    return target_context(err, target, node);
}

static int merge_list(const struct merge_target *target, const struct node *node, struct error *err)
{
    struct any_list list;
    struct list_change change;
    memcpy(&list, target->value, sizeof list);
    if (read_list_change(&change, target, node, list.count > 0, err) < 0)
        return -1;
    if (change.replaces)
        list = (struct any_list){0};
    for (size_t i = 0; i < change.removed.count; i++)
        if (remove_item(&list, target, list_item(&change.removed, i), err) < 0)
            return -1;
    for (size_t i = 0; i < change.added.count; i++) {
        struct merge_target item = append(&list, target);
        if (merge(&item, list_item(&change.added, i), err) < 0)
            return -1;
    }
    memcpy(target->value, &list, sizeof list);
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int read_pairs(struct any_list *pairs, const struct merge_target *map, const struct node *node,
                      struct error *err)
{
    for (size_t i = 0; i < node->count; i++) {
        const struct node *name = node->items[i].key, *value = node->items[i].value;
        struct merge_target pair = append(pairs, map);
        bool is_section = pair.type->kind == TYPE_SECTION;
        if (!is_section && expect_scalar(&pair, value, err) < 0)
            return -1;
        if (pair.type->parse_pair(pair.value, name->text, value->text, map->source, err) < 0)
            return target_context(err, map, name);
        if (is_section && merge(&pair, value, err) < 0)
            return -1;
    }
    /* Keys that differ in the document can be one name here: host names ignore case. */
    size_t size = map->type->item->size;
    qsort(pairs->items, pairs->count, size, compare_names);
    for (size_t i = 1; i < pairs->count; i++) {
        const void *pair = pairs->items + i * size;
        if (compare_names(pair, pairs->items + (i - 1) * size) == 0)
            return target_error(err, map, node, "repeated key '%.80s'", *(const char *const *)pair);
    }
    return 0;
}

/* Sorted by name, so that the order of keys cannot change the policy's hash. */
static int merge_map(const struct merge_target *target, const struct node *node, struct error *err)
{
    if (node->kind != NODE_MAP && !node_is_null(node))
        return target_error(err, target, node, "expected a map, as in {NAME: VALUE}");
    if (node->count == 0)
        return 0;
    struct any_list inherited, pairs = {0};
    memcpy(&inherited, target->value, sizeof inherited);
    if (read_pairs(&pairs, target, node, err) < 0)
        return -1;
    size_t size = target->type->item->size, given = pairs.count;
    for (size_t i = 0; i < inherited.count; i++)
        if (!bsearch(inherited.items + i * size, pairs.items, given, size, compare_names))
            memcpy(append(&pairs, target).value, inherited.items + i * size, size);
    qsort(pairs.items, pairs.count, size, compare_names);
    memcpy(target->value, &pairs, sizeof pairs);
    return 0;
}

static int merge(const struct merge_target *target, const struct node *node, struct error *err)
{
    switch (target->type->kind) {
    case TYPE_SCALAR:
        return merge_scalar(target, node, err);
    case TYPE_CHOICE:
        return read_choice(target->value, target, node, err);
    case TYPE_FLAGS:
        return merge_flags(target, node, err);
    case TYPE_SECTION:
        return merge_section(target, node, err);
    case TYPE_LIST:
        return merge_list(target, node, err);
    case TYPE_MAP:
        return merge_map(target, node, err);
    case TYPE_EXTENDS:
        return 0;
    case TYPE_PAIR:
        break;
    }
    return target_error(err, target, node, "the schema has a pair outside a map");
}

int merge_document(struct policy *policy, const struct node *root, const struct source *source,
                   struct error *err)
{
    struct merge_target top = {
        .source = source, .type = &schema_policy, .value = policy, .removed = &policy->removed};
    LIST_ADD(source->arena, &policy->origins, source->name);
    /* Check the version first, so that a newer file is reported as such, and not by its unknown keys. */
    const struct node *given = node_get(root, "version");
    struct merge_target version = target_of(&top, schema_field(&schema_policy, "version", strlen("version")));
    if (given && merge(&version, given, err) < 0)
        return -1;
    return merge(&top, root, err);
}

int merge_override(struct policy *policy, const char *key, const char *text, const struct source *source,
                   struct error *err)
{
    /* With no section around it: an error names the flag instead of the key. */
    struct merge_target target = {
        .source = source, .type = &schema_policy, .value = policy, .removed = &policy->removed};
    for (const char *name = key; *name; name += *name == '.') {
        size_t length = strcspn(name, ".");
        const struct field *field = schema_field(target.type, name, length);
        if (!field || field->type->kind == TYPE_EXTENDS)
            return error_set(err, 0, "%s: a flag cannot set '%s'", source->name, key);
        target.type = field->type;
        target.value = (char *)target.value + field->offset;
        name += length;
    }
    if (target.type->kind != TYPE_MAP)
        return merge(&target, &(struct node){.text = text}, err);

    const char *equals = strchr(text, '=');
    if (!equals)
        return error_set(err, 0, "%s: '%.80s' is not NAME=VALUE", source->name, text);
    struct node name = {.text = arena_copy_n(source->arena, text, (size_t)(equals - text))};
    struct node_item pair = {&name, &(struct node){.text = equals + 1}};
    return merge(&target, &(struct node){.kind = NODE_MAP, .text = "", .items = &pair, .count = 1}, err);
}
