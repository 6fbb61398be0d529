/* Path patterns. */
#include "lib/base/glob.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

static const char special[] = "*?[\\";

static const char *skip_slashes(const char *text)
{
    while (*text == '/')
        text++;
    return text;
}

const char *glob_next_name(const char *text)
{
    return skip_slashes(strchrnul(text, '/'));
}

bool glob_is_any_depth(const char *pattern)
{
    return pattern[0] == '*' && pattern[1] == '*' && (pattern[2] == '/' || !pattern[2]);
}

bool glob_is_literal(const char *pattern, size_t length)
{
    return strcspn(pattern, special) >= length;
}

bool glob_match_name(const char *pattern, const char *path)
{
    size_t pattern_length = strcspn(pattern, "/"), name_length = strcspn(path, "/");
    if (glob_is_literal(pattern, pattern_length))
        return pattern_length == name_length && memcmp(pattern, path, name_length) == 0;
    char one_pattern[PATH_MAX], name[PATH_MAX];
    if (pattern_length >= PATH_MAX || name_length >= PATH_MAX)
        return false;
    *(char *)mempcpy(one_pattern, pattern, pattern_length) = '\0';
    *(char *)mempcpy(name, path, name_length) = '\0';
    return fnmatch(one_pattern, name, 0) == 0;
}

/* A fast mismatch on the literal prefix: the observer tries every pattern at every open. */
static bool prefix_differs(const char *pattern, const char *path)
{
    for (; *pattern && *pattern != '*' && *pattern != '?' && *pattern != '[' && *pattern != '\\';
         pattern++, path++)
        if (*pattern != *path)
            return *pattern != '/' && *path != '/';
    return false;
}

/* Only the latest `**` is ever retried, which is enough, so a hostile path cannot make this exponential. */
static bool match(const char *pattern, const char *path, bool or_beneath)
{
    const char *retry_pattern = NULL, *retry_path = NULL;
    pattern = skip_slashes(pattern);
    path = skip_slashes(path);
    if (prefix_differs(pattern, path))
        return false;
    while (*pattern || (*path && !or_beneath)) {
        if (glob_is_any_depth(pattern)) {
            retry_pattern = pattern = glob_next_name(pattern);
            retry_path = path;
        } else if (*pattern && *path && glob_match_name(pattern, path)) {
            pattern = glob_next_name(pattern);
            path = glob_next_name(path);
        } else if (retry_pattern && *retry_path) {
            pattern = retry_pattern;
            path = retry_path = glob_next_name(retry_path);
        } else {
            return false;
        }
    }
    return true;
}

bool glob_match(const char *pattern, const char *path)
{
    /* Patterns that share a long prefix usually differ from a path in their last character. */
    const char *last = strchr(pattern, '\0') - (*pattern != '\0'),
               *end = strchr(path, '\0') - (*path != '\0');
    if (*last != *end && !strchr("*?]\\/", *last) && *end != '/')
        return false;
    return match(pattern, path, false);
}

bool glob_match_tree(const char *pattern, const char *path)
{
    return match(pattern, path, true);
}

bool glob_match_any(const struct string_list *patterns, const char *text, int flags)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], text, flags) == 0)
            return true;
    return false;
}

char *glob_escape_also(struct arena *arena, const char *text, const char *more)
{
    char *pattern = arena_alloc(arena, 2 * strlen(text) + 1), *out = pattern;
    for (; *text; text++) {
        if (strchr(special, *text) || strchr(more, *text))
            *out++ = '\\';
        *out++ = *text;
    }
    return pattern;
}

char *glob_escape(struct arena *arena, const char *text)
{
    return glob_escape_also(arena, text, "");
}

char *glob_literal(struct arena *arena, const char *pattern)
{
    char *text = arena_alloc(arena, strlen(pattern) + 1), *out = text;
    for (; *pattern; pattern++) {
        if (*pattern == '\\' && pattern[1])
            pattern++;
        else if (strchr(special, *pattern))
            return NULL;
        *out++ = *pattern;
    }
    return text;
}
