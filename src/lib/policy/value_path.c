/* Paths and path patterns in a policy. */
#include "lib/policy/values.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* What a backslash may stand before. Not a dot or a slash: `\.\.` would get past the test for "..". */
static const char escapable[] = "*?[]\\{}$!~^-# ,";

static int check_text(const char *text, struct error *err)
{
    if (!*text)
        return error_set(err, 0, "a path cannot be empty");
    if (strpbrk(text, "\r\n"))
        return error_set(err, 0, "'%.200s' holds a line break; give several paths as a list", text);
    if (strlen(text) >= PATH_MAX)
        return error_set(err, 0, "'%.80s...' is longer than %d bytes", text, PATH_MAX - 1);
    return 0;
}

static bool starts_at_home(const char *text)
{
    return text[0] == '~' && (!text[1] || text[1] == '/');
}

static bool starts_a_variable(const char *text)
{
    return text[0] == '$' && (isalpha((unsigned char)text[1]) || text[1] == '_' || text[1] == '{');
}

static bool starts_alternatives(const char *text)
{
    return text[0] == '{' && text[1 + strcspn(text + 1, ",{}")] == ',' && strchr(text, '}');
}

/* What is wrong with the unescaped character at AT in PATTERN, if anything. */
static const char *pattern_error(const char *pattern, const char *at)
{
    if (at[0] == '\\' && (!at[1] || !strchr(escapable, at[1])))
        return "a backslash only escapes a special character; names are joined by /";
    if (at[0] == '!' && at == pattern)
        return "a pattern cannot be negated; write \\! for the character";
    if (starts_a_variable(at))
        return "variables are not expanded; write ~ for the home, or \\$ for the character";
    if (starts_alternatives(at))
        return "{a,b} is not expanded; list each pattern, or write \\{ for the character";
    if (at[0] == '*' && at[1] == '*' && ((at > pattern && at[-1] != '/') || (at[2] && at[2] != '/')))
        return "** must be a whole name, as in **/*.pem";
    return NULL;
}

/* Characters that come from pasting a name from a web page: YAML keeps them, and a reader misses them. */
static bool has_stray_edge(const char *text)
{
    static const char *const blanks[] = {" ", "\t", "\u00a0", "\u200b", "\ufeff"};
    static const char *const curly_quotes[] = {"\u2018", "\u201c"};
    size_t length = strlen(text);
    for (size_t i = 0; i < COUNT(blanks); i++) {
        size_t width = strlen(blanks[i]);
        if (length >= width &&
            (memcmp(text, blanks[i], width) == 0 || memcmp(text + length - width, blanks[i], width) == 0))
            return true;
    }
    for (size_t i = 0; i < COUNT(curly_quotes); i++)
        if (strncmp(text, curly_quotes[i], strlen(curly_quotes[i])) == 0)
            return true;
    return false;
}

int value_check_pattern(const char *text, struct error *err)
{
    if (check_text(text, err) < 0)
        return -1;
    if (has_stray_edge(text))
        return error_set(
            err, 0, "'%.200s' has a blank or a curly quote at its edge; remove it, or write * for it", text);
    for (const char *at = text; (at = strpbrk(at, "\\!${*")); at += *at == '\\' ? 2 : 1) {
        const char *error = pattern_error(text, at);
        if (error)
            return error_set(err, 0, "'%.200s': %s", text, error);
    }
    return 0;
}

static int resolve(const char **out, const char *text, bool is_pattern, const struct source *source,
                   struct error *err)
{
    const char *base = source->directory, *rest = text;
    if (starts_at_home(text)) {
        base = source->home;
        rest += 1 + strspn(text + 1, "/");
    } else if (text[0] == '~') {
        return error_set(err, 0, "'%.200s': only ~ and ~/ are expanded; write the full path", text);
    }
    /* Also escape what pattern_error refuses, so that a printed policy loads again. */
    if (is_pattern && *rest != '/')
        base = glob_escape_also(source->arena, base, "${");
    *out = path_clean(path_join(source->arena, base, rest));
    return check_text(*out, err);
}

int value_resolve_path(const char **path, const char *text, const struct source *source, struct error *err)
{
    if (starts_a_variable(text))
        return error_set(err, 0, "'%.200s': variables are not expanded; write ~ for the home", text);
    if (check_text(text, err) < 0)
        return -1;
    return resolve(path, text, false, source, err);
}

int value_resolve_pattern(const char **pattern, const char *text, const struct source *source,
                          struct error *err)
{
    if (value_check_pattern(text, err) < 0)
        return -1;
    return resolve(pattern, text, true, source, err);
}

static int parse_optional_path(void *value, const char *text, const struct source *source, struct error *err)
{
    return value_resolve_path(value, text, source, err);
}

static int parse_path(void *value, const char *text, const struct source *source, struct error *err)
{
    struct entry *entry = value;
    entry->origin = source->name;
    return value_resolve_path(&entry->text, text, source, err);
}

static int parse_pattern(void *value, const char *text, const struct source *source, struct error *err)
{
    struct entry *entry = value;
    entry->origin = source->name;
    return value_resolve_pattern(&entry->text, text, source, err);
}

static int parse_workdir_pattern(void *value, const char *text, const struct source *source,
                                 struct error *err)
{
    if (check_text(text, err) < 0)
        return -1;
    char *rooted = path_join(source->arena, "/", text);
    if (strstr(rooted, "/../") || strcmp(path_name(rooted), "..") == 0)
        return error_set(err, 0, "'%.200s' climbs with '..'; a pattern here stays beneath the workdir", text);
    const char *pattern = path_clean(rooted) + 1;
    if (text[0] == '/' || starts_at_home(pattern))
        return error_set(err, 0,
                         "'%.200s' is not relative to the workdir; drop the leading / for a path in it, or "
                         "use `filesystem` for one elsewhere",
                         text);
    if (!*pattern)
        return error_set(err, 0, "'%.200s' is the whole workdir; set workdir.mode to read or scratch", text);
    *(struct entry *)value = (struct entry){pattern, source->name};
    return value_check_pattern(pattern, err);
}

static int parse_name_pattern(void *value, const char *text, const struct source *source, struct error *err)
{
    if (strchr(text, '/'))
        return error_set(err, 0,
                         "'%.200s' has a /, but this is for a name in any directory; put a path in "
                         "workdir.hide or workdir.review",
                         text);
    return parse_workdir_pattern(value, text, source, err);
}

json_t *value_format_string(const void *string)
{
    const char *text = *(const char *const *)string;
    return text ? text_json(text) : NULL;
}

const struct type type_optional_path = {.size = sizeof(const char *),
                                        .is_path = true,
                                        .nullable = true,
                                        .parse = parse_optional_path,
                                        .format = value_format_string};
const struct type type_path = {
    .size = sizeof(struct entry), .is_path = true, .parse = parse_path, .format = value_format_string};
const struct type type_pattern = {
    .size = sizeof(struct entry), .is_path = true, .parse = parse_pattern, .format = value_format_string};
const struct type type_name_pattern = {.size = sizeof(struct entry),
                                       .is_path = true,
                                       .parse = parse_name_pattern,
                                       .format = value_format_string};
const struct type type_workdir_pattern = {.size = sizeof(struct entry),
                                          .is_path = true,
                                          .parse = parse_workdir_pattern,
                                          .format = value_format_string};
