/* Finds the top of the git work tree that holds a directory. */
#include "sandbox/plan/git_top.h"

#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/host.h"

/* Like git, ignores a .git that another user owns, such as one planted in /tmp. */
const char *git_top_find(struct arena *arena, const char *directory)
{
    struct stat start, status;
    if (lstat(directory, &start) < 0)
        return NULL;
    for (char *top = arena_copy(arena, directory); strlen(top) > 1; *strrchr(top, '/') = '\0')
        if (lstat(path_join(arena, top, ".git"), &status) == 0 && status.st_uid == start.st_uid)
            return top;
    return NULL;
}

int git_top_choose(struct arena *arena, const struct caller *caller, const char **workdir, const char **cwd,
                   struct error *err)
{
    struct host host;
    if (host_open(&host, arena, caller, *workdir, NULL, err) < 0)
        return -1;
    const char *start = host.writable.items[0], *home = host_locate(&host, caller->home).path;
    struct host_path found;
    int status = host_find_directory(&found, &host, start, err);
    fd_close(&host.root);
    if (status < 0)
        return error_context(err, "workdir");
    const char *top = git_top_find(arena, start);
    if (!top)
        return error_set(err, 0, "--repo: %s is not in a git repository; leave --repo out", start);
    if (path_within(home, top))
        return error_set(
            err, 0,
            "--repo: the repository at %s holds your whole home; leave --repo out, or name it with -C", top);
    *workdir = top;
    if (*cwd)
        start = path_join(arena, start, *cwd);
    *cwd = start;
    return 0;
}

void git_top_add_notice(struct notices *notices, const char *top, const char *path)
{
    notices_printf(
        notices, "not_visible", path,
        "the tool looked for %s, which is outside the workdir, and went on without it; make all of %s "
        "the workdir with --repo",
        path, top);
}
