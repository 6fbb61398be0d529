/* The effective policy as JSON, and its hash. */
#include "lib/policy/schema.h"

#include <sha2.h>
#include <string.h>

#include "lib/base/text.h"

static json_t *export_flags(const struct type *type, unsigned flags)
{
    json_t *names = json_array();
    for (unsigned i = 0; type->choices[i]; i++)
        if (flags & 1U << i)
            json_array_append_new(names, json_string(type->choices[i]));
    return names;
}

static json_t *export_section(const struct type *type, const char *section)
{
    json_t *object = json_object();
    for (const struct field *field = type->fields; field->name; field++) {
        json_t *member = schema_export(field->type, section + field->offset);
        if (member)
            json_object_set_new(object, field->name, member);
    }
    if (!type->sparse || json_object_size(object))
        return object;
    json_decref(object);
    return NULL;
}

static json_t *export_items(const struct type *type, const void *value)
{
    struct any_list list;
    memcpy(&list, value, sizeof list);
    if (type->sparse && list.count == 0)
        return NULL;
    json_t *items = type->kind == TYPE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < list.count; i++) {
        const void *item = list.items + i * type->item->size;
        if (type->kind == TYPE_MAP)
            json_object_set_new(items, *(const char *const *)item, schema_export(type->item, item));
        else
            json_array_append_new(items, schema_export(type->item, item));
    }
    return items;
}

json_t *schema_export(const struct type *type, const void *value)
{
    switch (type->kind) {
    case TYPE_CHOICE:
        return json_string(type->choices[*(const unsigned *)value]);
    case TYPE_FLAGS:
        return export_flags(type, *(const unsigned *)value);
    case TYPE_SECTION:
        return export_section(type, value);
    case TYPE_LIST:
    case TYPE_MAP:
        return export_items(type, value);
    case TYPE_EXTENDS:
        return json_string("none");
    case TYPE_SCALAR:
    case TYPE_PAIR:
        break;
    }
    return type->format(value);
}

json_t *policy_to_json(const struct policy *policy)
{
    return schema_export(&schema_policy, policy);
}

/* Hashes the exact line that `check --json` prints, so that sha256sum(1) can confirm it. */
void policy_sha256(char out[POLICY_SHA256_SIZE], const struct policy *policy)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_JSON json_t *document = policy_to_json(policy);
    text_add_json_line(&line, document);
    SHA256Data((const uint8_t *)line.data, line.length, out);
}
