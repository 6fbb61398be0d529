/* A pattern, then a path: globs agree with a plain matcher, and an HTTP rule denies all that it would allow.
 */
#include "fuzz.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/policy/http.h"

static struct string_list names_of(struct arena *arena, const char *text)
{
    struct string_list names = {0};
    char *rest = arena_copy(arena, text);
    for (const char *name; (name = strtok_r(rest, "/", &rest));)
        LIST_ADD(arena, &names, name);
    return names;
}

/* For each N, whether PATTERN matches the first N of NAMES. */
static const bool *match_plainly(struct arena *arena, const char *pattern, const struct string_list *names)
{
    struct string_list parts = names_of(arena, pattern);
    bool *before = arena_alloc(arena, names->count + 1);
    before[0] = true;
    for (size_t i = 0; i < parts.count; i++) {
        bool *after = arena_alloc(arena, names->count + 1);
        for (size_t n = 0; n <= names->count; n++)
            after[n] = strcmp(parts.items[i], "**") == 0
                           ? before[n] || (n && after[n - 1])
                           : n && before[n - 1] && fnmatch(parts.items[i], names->items[n - 1], 0) == 0;
        before = after;
    }
    return before;
}

static bool check_glob(struct arena *arena, const char *pattern, const char *text)
{
    char *path = path_join(arena, "/", text), parent[PATH_MAX];
    path_clean(path);
    if (strlen(path) >= PATH_MAX / 2 || strlen(pattern) >= PATH_MAX)
        return false;
    struct string_list names = names_of(arena, path);
    for (size_t i = 0; i < names.count; i++)
        CHECK(strcmp(names.items[i], ".") != 0 && strcmp(names.items[i], "..") != 0);
    CHECK(!strstr(path, "//") && path_within(path, path_parent(parent, path)));
    CHECK(glob_match(glob_escape(arena, path), path));
    const bool *matches = match_plainly(arena, pattern, &names);
    CHECK(glob_match(pattern, path) == matches[names.count]);
    CHECK(glob_match_tree(pattern, path) == (memchr(matches, true, names.count + 1) != NULL));
    return matches[names.count];
}

static bool check_http(const char *pattern, const char *target)
{
    if (target[0] != '/' || http_target_error(target))
        return false;
    struct http_rule rule = {.host = {.kind = NETWORK_ANY}, .paths = {&pattern, 1}};
    const struct network_policy policy = {.http = {&rule, 1}};
    const struct http_request request = {.host = "a.test", .port = 443, .method = "GET", .target = target};
    bool allowed = http_match(&policy, &request);
    rule.action = HTTP_ACTION_DENY;
    CHECK(http_match(&policy, &request) || !allowed);
    return allowed;
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    const char *lines[2];
    fuzz_lines(lines, COUNT(lines), &arena, bytes, length);
    bool allowed = check_http(lines[0], lines[1]);
    return check_glob(&arena, lines[0], lines[1]) || allowed;
}
