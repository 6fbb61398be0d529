/* The role of a path in the git repository that holds it. */
#include "sandbox/staging/git_layout.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum git_role git_role_of(const char *inner)
{
    static const struct {
        const char *pattern; /* or a directory above */
        enum git_role role;
    } roles[] = {
        {"objects/[0-9a-f][0-9a-f]", GIT_ROLE_OBJECTS},
        {"objects/pack/*-*.*", GIT_ROLE_OBJECTS},
        {"shallow", GIT_ROLE_SHALLOW},
        {"HEAD", GIT_ROLE_NAMES},
        {"index", GIT_ROLE_NAMES},
        {"logs", GIT_ROLE_NAMES},
        {"packed-refs", GIT_ROLE_NAMES},
        {"refs", GIT_ROLE_NAMES},
        {"worktrees/*/HEAD", GIT_ROLE_NAMES},
        {"worktrees/*/index", GIT_ROLE_NAMES},
        {"worktrees/*/logs", GIT_ROLE_NAMES},
        {"worktrees/*/refs", GIT_ROLE_NAMES},
    };
    if (strcmp(inner, "objects/pack") == 0)
        return GIT_ROLE_OBJECTS;
    if (strncmp(inner, "objects/pack/multi-pack-index", strlen("objects/pack/multi-pack-index")) == 0)
        return GIT_ROLE_NONE;
    if (fnmatch("worktrees", inner, 0) == 0 || fnmatch("worktrees/*", inner, FNM_PATHNAME) == 0)
        return GIT_ROLE_NAMES;
    for (size_t i = 0; i < COUNT(roles); i++)
        if (inner[0] == roles[i].pattern[0] &&
            fnmatch(roles[i].pattern, inner, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return roles[i].role;
    return GIT_ROLE_NONE;
}

struct git_part git_part_of(const struct record *record, int workdir, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct git_part part = {0};
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        enum git_role role = git_role_of(slash + 1);
        if (role == GIT_ROLE_NONE)
            continue;
        snprintf(part.repository, sizeof part.repository, "%.*s", (int)(slash - path), path);
        const char *head = arena_printf(&arena, "%s/HEAD", part.repository);
        if (files_exist(workdir, arena_printf(&arena, "%s/objects", part.repository)) &&
            (files_exist(workdir, head) || record_has_path(record, head))) {
            part.role = role;
            break;
        }
    }
    return part;
}

bool git_is_object_of(const struct fingerprint_list *files, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    for (const char *at = path; (at = strstr(at, "/objects/")); at++)
        if (git_role_of(at + 1) == GIT_ROLE_OBJECTS &&
            fingerprints_find(files, arena_printf(&arena, "%.*s/HEAD", (int)(at - path), path)))
            return true;
    return false;
}
