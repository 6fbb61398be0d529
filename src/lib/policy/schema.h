/* The shape of a policy as data. Reading, merging, overrides and printing all walk this one table. */
#pragma once

#include <jansson.h>

#include "lib/policy/document.h"
#include "lib/policy/policy.h"

/* Where values come from: one document, or one flag. */
struct source {
    struct arena *arena;   /* the policy's */
    const char *name;      /* for errors, and as each entry's origin */
    const char *directory; /* what a relative path starts from */
    const char *home;      /* what `~` stands for */
};

enum type_kind {
    TYPE_SCALAR,  /* read by `parse`, printed by `format` */
    TYPE_CHOICE,  /* one of `choices`; its index is kept in an enum */
    TYPE_FLAGS,   /* a list of `choices`, kept as one bit each in an unsigned */
    TYPE_SECTION, /* a struct, with a key for each of `fields`. In a map, `parse_pair` reads its name */
    TYPE_LIST,    /* a list (base/memory.h) of `item` */
    TYPE_MAP,     /* a list of `item`, sorted by name; the user chooses the names */
    TYPE_PAIR,    /* a map's item: a struct that begins with its name. Read by `parse_pair` */
    TYPE_EXTENDS  /* followed by the loader, and so `none` in an effective policy */
};

struct type {
    enum type_kind kind;
    size_t size; /* of one value, where it is an item */
    const struct type *item;
    const struct field *fields; /* ends with a NULL name */
    const char *const *choices; /* ends with NULL */
    bool is_path;               /* a bare `~` is the home, where YAML would call it null */
    bool nullable;              /* null zeroes the `size` bytes of the value */
    bool
        sparse; /* a list, map or section that is not printed when empty. Such a list cannot be given empty */

    /* TEXT lasts only for the call. The caller puts the position and the key before an error. */
    int (*parse)(void *value, const char *text, const struct source *source, struct error *err);
    int (*parse_pair)(void *pair, const char *name, const char *text, const struct source *source,
                      struct error *err);
    /* NULL leaves the key out. For a pair, this gives what follows the name. */
    json_t *(*format)(const void *value);
    /* Optional, for a section that is an item: checks what no single key can. */
    int (*finish)(void *value, struct error *err);
};

struct field {
    const char *name;
    const struct type *type;
    size_t offset;
};

/* The section that is a whole `struct policy`. */
extern const struct type schema_policy;

/* The field of SECTION with the LENGTH bytes at NAME as its name, or NULL. */
const struct field *schema_field(const struct type *section, const char *name, size_t length);
/* Adds the dotted name of each key beneath SECTION, as in "limits.memory". PREFIX is "" at the top. */
void schema_list_keys(struct string_list *keys, struct arena *arena, const struct type *section,
                      const char *prefix);

/* Whether NODE gives no value of TYPE. */
static inline bool schema_is_absent(const struct type *type, const struct node *node)
{
    return node_is_null(node) && !(type->is_path && node->text[0] == '~');
}

/* export.c: VALUE as a policy prints it, or NULL where its key is left out. */
json_t *schema_export(const struct type *type, const void *value);

/* A list with its item type erased. Copy a list in and out of this with memcpy. */
struct any_list {
    char *items;
    size_t count;
};
