/* Compares limits with the default policy's, by value, so that equal policies are enforced alike. */
#include "sandbox/limits/own_limits.h"

#include <string.h>

#include "lib/policy/shipped.h"
#include "lib/policy/values.h"

static uint64_t default_value(const struct field *field)
{
    const struct shipped_document *shipped = shipped_policies;
    while (shipped->name && strcmp(shipped->name, "default") != 0)
        shipped++;
    AUTO_ARENA struct arena arena = {0};
    const struct node *node = node_get(shipped_member(&arena, shipped, "limits"), field->name);
    uint64_t value;
    struct error ignored;
    if (!node || field->type->parse(&value, node->text, &(struct source){0}, &ignored) < 0)
        return UNLIMITED;
    return value;
}

bool own_limits_want_cgroup(const struct limits *limits)
{
    static const char *const keys[] = {"memory", "processes", "cpus", "cpu_time"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        const struct field *field = schema_field(&type_limits, keys[i], strlen(keys[i]));
        uint64_t value;
        memcpy(&value, (const char *)limits + field->offset, sizeof value);
        if (value != UNLIMITED && value != default_value(field))
            return true;
    }
    return false;
}
