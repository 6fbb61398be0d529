/* The text of git's configuration files, as git-config(1) describes it. Nothing here touches a file. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

enum {
    GIT_CONFIG_MAX_BYTES = 1 << 20
};

/* A section's header, or a setting. Only the subsection and the value are case-sensitive. */
struct git_item {
    const char *section;
    const char *subsection; /* or NULL */
    const char *name;       /* NULL for a header */
    const char *value;      /* NULL for a header, and for a name that stands alone, which means true */
    /* In the parsed text: the comments and blanks before it, its first character, and the end of its line. */
    const char *lead, *start, *end;
};

struct git_config {
    struct git_item *items;
    size_t count;
    const char *tail; /* the comments and blanks after the last item */
};

/* False for what git calls a bad config line. OUT points into TEXT and ARENA. */
bool git_config_parse(struct git_config *out, struct arena *arena, const char *text);
/* Appends ITEM as a line, as git writes it. */
void git_config_write(struct buffer *out, const struct git_item *item);
/* The last value of KEY, as in "core.worktree"; or NULL. */
const char *git_config_get(const struct git_config *config, const char *key);
/* The size in bytes of an object ID in the repository that has CONFIG. */
size_t git_config_hash_size(const struct git_config *config);

/* As in "remote.origin.url", or "remote.origin" for a header. */
char *git_item_key(struct arena *arena, const struct git_item *item);
/*
 * Whether ITEM is a setting that KEY names. KEY is "section.name" or "section.subsection.name". Its
 * subsection and its name may each be "*", for any.
 */
bool git_item_is(const struct git_item *item, const char *key);
bool git_item_is_true(const struct git_item *item);
bool git_items_share_section(const struct git_item *a, const struct git_item *b);
bool git_items_equal(const struct git_item *a, const struct git_item *b);
