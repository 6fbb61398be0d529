/* The JSON Schemas: the policy's from its table, the others from the files beside this one. */
#include "lib/schemas/schemas.h"

#include "lib/policy/schema.h"
#include "lib/schemas/texts.h"

static json_t *describe(const struct type *type);

static json_t *describe_choice(const struct type *type)
{
    json_t *names = json_array();
    for (const char *const *name = type->choices; *name; name++)
        json_array_append_new(names, json_string(*name));
    return json_pack("{so}", "enum", names);
}

/* The loader reads a scalar's text, so 8080 and "8080" are the same to it. A bare `~` is YAML's null. */
static json_t *describe_scalar(const struct type *type)
{
    return json_pack("{s[sss s*]}", "type", "string", "number", "boolean",
                     type->nullable || type->is_path ? "null" : NULL);
}

static json_t *describe_section(const struct type *type)
{
    json_t *keys = json_object();
    for (const struct field *field = type->fields; field->name; field++)
        json_object_set_new(keys, field->name, describe(field->type));
    return json_pack("{s[ss] so sb}", "type", "object", "null", "properties", keys, "additionalProperties",
                     false);
}

/* One item stands for a list of one, and null for an empty list. Takes ITEM. */
static json_t *one_or_many(json_t *item)
{
    return json_pack("{s[{s[ss] sO} o]}", "anyOf", "type", "array", "null", "items", item, item);
}

static json_t *describe_list(json_t *item)
{
    json_t *items = one_or_many(item);
    json_t *replaced = json_pack("{ss s{sO} s[s] sb}", "type", "object", "properties", "replace", items,
                                 "required", "replace", "additionalProperties", false);
    json_t *adjusted = json_pack("{ss s{sO sO} si sb}", "type", "object", "properties", "remove", items,
                                 "add", items, "minProperties", 1, "additionalProperties", false);
    return json_pack("{s[ooo]}", "anyOf", items, replaced, adjusted);
}

static json_t *describe(const struct type *type)
{
    switch (type->kind) {
    case TYPE_SCALAR:
    case TYPE_PAIR:
        return type->parse || type->parse_pair ? describe_scalar(type) : json_object();
    case TYPE_CHOICE:
        return describe_choice(type);
    case TYPE_FLAGS:
        return describe_list(describe_choice(type));
    case TYPE_SECTION:
        return describe_section(type);
    case TYPE_LIST:
        return describe_list(describe(type->item));
    case TYPE_MAP:
        return json_pack("{s[ss] so}", "type", "object", "null", "additionalProperties",
                         describe(type->item));
    case TYPE_EXTENDS:
        return one_or_many(json_pack("{ss}", "type", "string"));
    default:
        return json_object(); /* anything: only the loader can judge it */
    }
}

json_t *schemas_policy(void)
{
    json_t *schema = json_pack("{ss ss}", "title", "tooljail policy", "description",
                               "See tooljail-policy(5). `tooljail check` also checks the values.");
    json_object_update_new(schema, describe(&schema_policy));
    return schema;
}

json_t *schemas_request(void)
{
    return json_loads(REQUEST_SCHEMA, JSON_REJECT_DUPLICATES, NULL);
}

json_t *schemas_result(void)
{
    return json_loads(RESULT_SCHEMA, JSON_REJECT_DUPLICATES, NULL);
}
