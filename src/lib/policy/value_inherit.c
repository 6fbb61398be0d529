/* The rows of `inherit`: settings files, and the variables that move them. */
#include "lib/policy/values.h"

#include <string.h>

/* In the order of enum settings_format. */
static const char *const formats[] = {"lines", "git", "xml", "json", "whole", NULL};

static int parse_text(void *value, const char *text, const struct source *source, struct error *err)
{
    *(const char **)value = arena_copy(source->arena, text);
    return *text ? 0 : error_set(err, 0, "a value is missing");
}

static int finish_settings_file(void *value, struct error *err)
{
    const struct settings_file *file = value;
    if (!file->path == !file->in_toolchain)
        return error_set(err, 0, "give one of path and in_toolchain");
    if (file->in_toolchain && (strchr("/~", file->in_toolchain[0]) || strstr(file->in_toolchain, "..")))
        return error_set(err, 0, "in_toolchain: '%.200s' must stay beneath the toolchain; use path for it",
                         file->in_toolchain);
    return 0;
}

static int parse_location(void *pair, const char *name, const char *text, const struct source *source,
                          struct error *err)
{
    struct variable *location = pair;
    if (type_variable.parse_pair(pair, name, text, source, err) < 0)
        return -1;
    return value_resolve_path(&location->value, text, source, err);
}

static const struct type type_text = {
    .size = sizeof(const char *), .parse = parse_text, .format = value_format_string};
static const struct type type_format = {.kind = TYPE_CHOICE, .choices = formats};

static const struct field settings_fields[] = {
    {"path", &type_optional_path, offsetof(struct settings_file, path)},
    {"in_toolchain", &type_text, offsetof(struct settings_file, in_toolchain)},
    {"format", &type_format, offsetof(struct settings_file, format)},
    {"despite_hide", &type_switch, offsetof(struct settings_file, despite_hide)},
    {"also_above", &type_switch, offsetof(struct settings_file, also_above)},
    {"keep", SOME_OF(type_text), offsetof(struct settings_file, keep)},
    {"drop", SOME_OF(type_text), offsetof(struct settings_file, drop)},
    {"read", SOME_OF(type_text), offsetof(struct settings_file, read)},
    {"overlay", SOME_OF(type_text), offsetof(struct settings_file, overlay)},
    {"recorded_in", SOME_OF(type_text), offsetof(struct settings_file, recorded_in)},
    {"variables", SOME_OF(type_text), offsetof(struct settings_file, variables)},
    {"defaults", &(const struct type){.kind = TYPE_MAP, .item = &type_location, .sparse = true},
     offsetof(struct settings_file, defaults)},
    {0},
};

const struct type type_settings_file = {.kind = TYPE_SECTION,
                                        .size = sizeof(struct settings_file),
                                        .fields = settings_fields,
                                        .finish = finish_settings_file};
const struct type type_location = {.kind = TYPE_PAIR,
                                   .size = sizeof(struct variable),
                                   .is_path = true,
                                   .parse_pair = parse_location,
                                   .format = value_format_variable};
