/* Walks the schema over two policies, and lists where the second is wider than the first. */
#include "programs/test/openings.h"

#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum opens_when {
    OPENS_WHEN_CHANGED, /* in any way */
    OPENS_WHEN_ADDED,   /* a list of grants */
    OPENS_WHEN_REMOVED, /* a list of rules */
    OPENS_WHEN_RAISED,  /* a uint64_t that is a limit */
    OPENS_WHEN_LATER,   /* in `order` */
    OPENS_NEVER
};

struct opening_key {
    const char *key;
    enum opens_when when;
    const char *const *order; /* its values, from the tightest; ends with NULL */
    bool names_only;          /* a map whose values may be secret */
};

#define ORDER(...) .when = OPENS_WHEN_LATER, .order = ((const char *const[]){__VA_ARGS__, NULL})

/* For each key of a policy, which changes to it can open the jail. */
static const struct opening_key rows[] = {
    {"workdir.mode", ORDER("scratch", "read", "staged", "write")},
    {"workdir.commit", ORDER("never", "ask", "on-success")},
    {"workdir.hide", .when = OPENS_WHEN_REMOVED},
    {"workdir.protect", .when = OPENS_WHEN_REMOVED},
    {"workdir.review", .when = OPENS_WHEN_REMOVED},
    {"workdir.review_beneath", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.files", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.keys", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.settings", .when = OPENS_WHEN_REMOVED},
    {"workdir.secrets.except", .when = OPENS_WHEN_ADDED},

    {"filesystem.read", .when = OPENS_WHEN_ADDED},
    {"filesystem.read_if_present", .when = OPENS_WHEN_ADDED},
    {"filesystem.write", .when = OPENS_WHEN_ADDED},
    {"filesystem.write_if_present", .when = OPENS_WHEN_ADDED},
    {"filesystem.overlay", .when = OPENS_WHEN_ADDED},
    {"filesystem.temporary", .when = OPENS_WHEN_ADDED}, /* what it names is neither kept nor logged */
    {"filesystem.hide", .when = OPENS_WHEN_REMOVED},
    {"filesystem.devices", .when = OPENS_WHEN_ADDED},

    {"env.pass", .when = OPENS_WHEN_ADDED},
    {"env.set", .when = OPENS_WHEN_CHANGED, .names_only = true},

    {"inherit.path", ORDER("none", "true")}, /* false is not printed */
    {"inherit.hostname", ORDER("none", "true")},
    {"inherit.markers", .when = OPENS_WHEN_ADDED},
    {"inherit.paths", .when = OPENS_WHEN_ADDED},
    {"inherit.variables", .when = OPENS_WHEN_ADDED},
    {"inherit.settings", .when = OPENS_WHEN_ADDED}, /* for rows that are removed, see add_removed_settings */
    {"inherit.toolchain_settings", .when = OPENS_WHEN_CHANGED},
    {"inherit.moved_by", .when = OPENS_WHEN_CHANGED}, /* it moves `hide` as well as the grants */

    {"network.allow", .when = OPENS_WHEN_ADDED},
    {"network.deny", .when = OPENS_WHEN_REMOVED},
    {"network.http", .when = OPENS_WHEN_REMOVED}, /* these only narrow `allow` */
    {"network.max_upload", .when = OPENS_WHEN_RAISED},
    {"network.bandwidth", .when = OPENS_WHEN_RAISED},
    {"network.latency", .when = OPENS_NEVER},

    {"limits.wall_time", .when = OPENS_WHEN_RAISED},
    {"limits.cpu_time", .when = OPENS_WHEN_RAISED},
    {"limits.cpus", .when = OPENS_WHEN_RAISED},
    {"limits.memory", .when = OPENS_WHEN_RAISED},
    {"limits.processes", .when = OPENS_WHEN_RAISED},
    {"limits.open_files", .when = OPENS_WHEN_RAISED},
    {"limits.disk", .when = OPENS_WHEN_RAISED},
    {"limits.output", .when = OPENS_WHEN_RAISED},

    {"syscalls.allow", .when = OPENS_WHEN_ADDED},
    {"syscalls.deny", .when = OPENS_WHEN_REMOVED},

    {"audit.level", ORDER("full", "writes", "off")},
    {"audit.on_violation", ORDER("kill", "fail", "log")},
    {"audit.trap_reads", ORDER("true", "none")},
    {"audit.quiet", .when = OPENS_WHEN_ADDED},

    {"session.idle_timeout", .when = OPENS_NEVER}, /* the walls hold for as long */
    {"approval", ORDER("ask", "none")},
    {"ask_timeout", .when = OPENS_NEVER}, /* no answer is a no */
    {"require", .when = OPENS_WHEN_REMOVED},
};

/* A key that has no row opens when it is changed, so that one which is new to the schema is never missed. */
static struct opening_key find_key(const char *key)
{
    for (size_t i = 0; i < COUNT(rows); i++)
        if (strcmp(rows[i].key, key) == 0)
            return rows[i];
    return (struct opening_key){.key = key, .when = OPENS_WHEN_CHANGED};
}

struct comparison {
    struct arena arena;
    const char *home;
    json_t *openings;
};

/* A copy of VALUE for a report: with `~` for the home, and without what a mock sends, which may be secret. */
static json_t *abridged(struct comparison *comparison, json_t *value)
{
    const char *text = json_string_value(value), *name;
    if (text && strcmp(comparison->home, "/") != 0 && path_within(text, comparison->home))
        return json_sprintf("~%s", text + strlen(comparison->home));
    json_t *copy = json_copy(value), *member;
    size_t index;
    json_array_foreach (value, index, member)
        json_array_set_new(copy, index, abridged(comparison, member));
    json_object_foreach (value, name, member)
        json_object_set_new(copy, name, abridged(comparison, member));
    json_object_del(copy, "body");
    json_object_del(copy, "headers");
    return copy;
}

/* NULL is a key that is not printed. */
static const char *describe(struct comparison *comparison, json_t *value)
{
    if (!value)
        return "none";
    AUTO_JSON json_t *shown = abridged(comparison, value);
    if (json_is_string(shown))
        return arena_copy(&comparison->arena, json_string_value(shown));
    AUTO_FREE char *text = json_dumps(shown, JSON_COMPACT | JSON_ENCODE_ANY);
    return arena_copy(&comparison->arena, text);
}

static void add(struct comparison *comparison, const char *key, const char *change, const char *value)
{
    json_array_append_new(comparison->openings,
                          json_pack("{ss ss so}", "key", key, "change", change, "value", text_json(value)));
}

static bool has_item(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

/* Adds each entry that the list or map FROM has and OTHER lacks. */
static void add_difference(struct comparison *comparison, struct opening_key key, const char *change,
                           json_t *from, const json_t *other)
{
    json_t *entry;
    size_t index;
    const char *name;
    json_array_foreach (from, index, entry)
        if (!has_item(other, entry))
            add(comparison, key.key, change, describe(comparison, entry));
    json_object_foreach (from, name, entry) {
        if (json_equal(entry, json_object_get(other, name)))
            continue;
        const char *value = name;
        if (!key.names_only)
            value = arena_printf(&comparison->arena, "%s: %s", name, describe(comparison, entry));
        add(comparison, key.key, change, value);
    }
}

static bool is_unlimited(const json_t *printed)
{
    return !printed || (json_is_string(printed) && strcmp(json_string_value(printed), "unlimited") == 0);
}

/* A value that ORDER lacks counts as an opening. */
static bool may_be_later(const char *const *order, const char *before, const char *after)
{
    bool after_seen = false;
    for (; *order; order++) {
        if (strcmp(*order, before) == 0)
            return !after_seen;
        after_seen = after_seen || strcmp(*order, after) == 0;
    }
    return true;
}

static void compare_key(struct comparison *comparison, struct opening_key key, const struct type *type,
                        const void *standard, const void *given)
{
    AUTO_JSON json_t *before = schema_export(type, standard), *after = schema_export(type, given);
    if (key.when == OPENS_NEVER || (!before && !after) || json_equal(before, after))
        return;
    if (type->kind == TYPE_LIST || type->kind == TYPE_MAP || type->kind == TYPE_FLAGS) {
        if (key.when != OPENS_WHEN_REMOVED)
            add_difference(comparison, key, "adds", after, before);
        if (key.when != OPENS_WHEN_ADDED)
            add_difference(comparison, key, "removes", before, after);
        return;
    }
    const char *value = describe(comparison, after);
    bool opens = true;
    if (key.when == OPENS_WHEN_RAISED)
        opens = !is_unlimited(before) &&
                (is_unlimited(after) || *(const uint64_t *)given > *(const uint64_t *)standard);
    else if (key.when == OPENS_WHEN_LATER)
        opens = may_be_later(key.order, describe(comparison, before), value);
    if (opens)
        add(comparison, key.key, "sets", value);
}

static void compare_section(struct comparison *comparison, const char *prefix, const struct type *section,
                            const char *standard, const char *given)
{
    for (const struct field *field = section->fields; field->name; field++) {
        const char *key = arena_printf(&comparison->arena, "%s%s", prefix, field->name);
        if (field->type->kind == TYPE_SECTION)
            compare_section(comparison, arena_printf(&comparison->arena, "%s.", key), field->type,
                            standard + field->offset, given + field->offset);
        else
            compare_key(comparison, find_key(key), field->type, standard + field->offset,
                        given + field->offset);
    }
}

json_t *openings_compare(const struct type *type, const void *standard, const void *given, const char *home)
{
    struct comparison comparison = {.home = home, .openings = json_array()};
    compare_section(&comparison, "", type, standard, given);
    arena_free(&comparison.arena);
    return comparison.openings;
}

static bool any_covers(const struct entry_list *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_match_tree(patterns->items[i].text, path))
            return true;
    return false;
}

static bool is_granted(const struct filesystem_policy *filesystem, const char *path)
{
    return !any_covers(&filesystem->hide, path) &&
           (any_covers(&filesystem->read, path) || any_covers(&filesystem->read_if_present, path) ||
            any_covers(&filesystem->write, path) || any_covers(&filesystem->write_if_present, path) ||
            any_covers(&filesystem->overlay, path));
}

/* A row of `inherit.settings` is a rule too: it keeps credentials out of its file, and of its caches. */
static bool protects_a_grant(struct comparison *comparison, const struct settings_file *row,
                             const struct filesystem_policy *filesystem)
{
    /* A cache outside the home lies in an overlay that is removed with the row. */
    for (size_t i = 0; i < row->recorded_in.count; i++) {
        const char *cache = row->recorded_in.items[i];
        if (strncmp(cache, "~/", 2) == 0 &&
            is_granted(filesystem, path_join(&comparison->arena, comparison->home, cache + 2)))
            return true;
    }
    return !row->path || is_granted(filesystem, row->path);
}

static void add_removed_settings(struct comparison *comparison, const struct policy *standard,
                                 const struct policy *given)
{
    const struct type *inherit = schema_field(&schema_policy, "inherit", strlen("inherit"))->type;
    const struct type *type = schema_field(inherit, "settings", strlen("settings"))->type;
    AUTO_JSON json_t *before = schema_export(type, &standard->inherit.settings),
                     *after = schema_export(type, &given->inherit.settings);
    json_t *row;
    size_t index;
    json_array_foreach (before, index, row)
        if (!has_item(after, row) &&
            protects_a_grant(comparison, &standard->inherit.settings.items[index], &given->filesystem))
            add(comparison, "inherit.settings", "removes", describe(comparison, row));
}

int openings_find(json_t **out, const struct policy_request *request, struct error *err)
{
    __attribute__((cleanup(policy_free))) struct policy standard = {0}, given = {0};
    if (policy_load(&standard, &(struct policy_request){.home = request->home, .cwd = request->cwd}, err) <
            0 ||
        policy_load(&given, request, err) < 0)
        return -1;
    *out = openings_compare(&schema_policy, &standard, &given, request->home);
    struct comparison comparison = {.home = request->home, .openings = *out};
    add_removed_settings(&comparison, &standard, &given);
    arena_free(&comparison.arena);
    return 0;
}
