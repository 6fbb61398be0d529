/* Judges a local path that a tool wants as a remote's URL. */
#include "sandbox/plan/git_remote.h"

#include <errno.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/base/resolve.h"

struct walk {
    const struct plan *plan;
    bool is_forgeable; /* a link on the way */
};

static const char *writable_above(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->git.writable.count; i++)
        if (path_within(path, plan->git.writable.items[i]))
            return plan->git.writable.items[i];
    return NULL;
}

/* /proc/self/cwd and /dev/fd lead elsewhere for each process. */
static void note_link(void *owner, const char *path, char target[PATH_MAX])
{
    struct walk *walk = owner;
    (void)target;
    walk->is_forgeable |= writable_above(walk->plan, path) || path_within(path, "/proc");
}

/* Who grants a repository for writing, by its own name, has given the tool its hooks already. */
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
    struct walk walk = {.plan = plan};
    struct resolved found;
    resolve_path(
        &found,
        &(struct resolver){.root = host_root, .no_automount = true, .on_link = note_link, .owner = &walk},
        path);
    if (walk.is_forgeable || path_within(found.path, "/proc") ||
        (found.error && (must_exist || found.error != ENOENT)))
        return false;
    return !writable_above(plan, found.path) || is_granted_repository(plan, found.path);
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
    char *absolute = arena_copy(&arena, path_join(&arena, plan->workdir, path));
    path_clean(absolute);
    /* git also tries the path with ".git" after it. */
    return is_safe(plan, host_root, absolute, is_relative) &&
           is_safe(plan, host_root, arena_printf(&arena, "%s.git", absolute), false);
}
