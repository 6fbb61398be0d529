/* Checks a local path that a tool wants as a remote's URL. */
#include "sandbox/plan/git_remote.h"

#include <errno.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/base/resolve.h"

struct link_check {
    const struct plan *plan;
    bool is_forgeable; /* a jail could have made a link on the way */
};

/* /proc/self/cwd and /dev/fd lead elsewhere for each process. */
static void note_link(void *owner, const char *path, char target[PATH_MAX])
{
    struct link_check *check = owner;
    (void)target;
    check->is_forgeable |=
        plan_list_containing(&check->plan->git.writable, path) || path_within(path, "/proc");
}

/* A write grant that names a repository has already given the tool its hooks. */
static bool is_granted_repository(const struct plan *plan, const char *path)
{
    const struct mount *mount = plan_mount_at(plan, path);
    const char *suffix = strrchr(path_name(path), '.');
    return mount->kind == MOUNT_WRITE && strcmp(mount->path, path) == 0 && suffix &&
           strcmp(suffix, ".git") == 0 && !path_within(plan->workdir, path) &&
           !path_within(path, plan->workdir);
}

static bool is_safe(const struct plan *plan, int host_root, const char *path, bool must_exist)
{
    struct link_check check = {.plan = plan};
    struct resolved found;
    resolve_path(
        &found,
        &(struct resolver){.root = host_root, .no_automount = true, .on_link = note_link, .owner = &check},
        path);
    if (check.is_forgeable || path_within(found.path, "/proc") ||
        (found.error && (must_exist || found.error != ENOENT)))
        return false;
    return !plan_list_containing(&plan->git.writable, found.path) || is_granted_repository(plan, found.path);
}

bool git_remote_is_safe(const struct plan *plan, int host_root, const char *config, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *rest = path;
    while (strncmp(rest, "../", strlen("../")) == 0)
        rest += strlen("../");
    /* A ".." after a name leads anywhere, once that name is a link. */
    if (strstr(rest, "..") || strlen(path) >= PATH_MAX / 2)
        return false;
    /* A relative path starts at the top of the work tree, which is known only for the workdir's own. */
    bool is_relative = path[0] != '/';
    if (is_relative && (rest == path || strcmp(config, path_join(&arena, plan->workdir, ".git/config")) != 0))
        return false;
    const char *absolute = path_clean(path_join(&arena, plan->workdir, path));
    /* git also tries the path with ".git" after it. */
    return is_safe(plan, host_root, absolute, is_relative) &&
           is_safe(plan, host_root, arena_printf(&arena, "%s.git", absolute), false);
}
