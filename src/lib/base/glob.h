/*
 * Path patterns. Within a name, `*`, `?`, `[...]` and `\` work as in fnmatch(3), and match a leading dot
 * too. A name that is exactly `**` stands for any number of names, or none.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/memory.h"

/* Whether PATTERN matches the clean PATH itself. Leading and trailing slashes are ignored. */
bool glob_match(const char *pattern, const char *path);
/* Whether PATTERN matches PATH or a directory above it. */
bool glob_match_tree(const char *pattern, const char *path);
/* Whether any of PATTERNS matches TEXT by plain fnmatch(3), with its FLAGS. For words, not paths. */
bool glob_match_any(const struct string_list *patterns, const char *text, int flags);
/* Whether the first LENGTH bytes of PATTERN hold no wildcard and no escape. */
bool glob_is_literal(const char *pattern, size_t length);
/* The pattern that matches exactly TEXT. */
char *glob_escape(struct arena *arena, const char *text);
/* The same, with each character of MORE escaped too. */
char *glob_escape_also(struct arena *arena, const char *text, const char *more);
/* The reverse: the one text that PATTERN matches, or NULL if it has a wildcard. */
char *glob_literal(struct arena *arena, const char *pattern);

/* For matching one name at a time. Each looks only at the first name of its arguments. */
bool glob_match_name(const char *pattern, const char *path);
bool glob_is_any_depth(const char *pattern);
/* What follows the first name and its slashes. */
const char *glob_next_name(const char *text);
