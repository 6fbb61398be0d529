/* Finds a work tree's repository. */
#include "sandbox/plan/git.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/git_file.h"

const char *git_follow_pointer(const struct host *host, const char *file, const char *prefix)
{
    char text[PATH_MAX], directory[PATH_MAX];
    struct stat status;
    stamps_want(host->stamps, file);
    if (lstat(file, &status) < 0 ||
        (S_ISREG(status.st_mode) && fd_read_file(AT_FDCWD, file, text, sizeof text) < 0)) {
        host_note_failure(host, file, errno);
        return NULL;
    }
    if (!S_ISREG(status.st_mode) || strncmp(text, prefix, strlen(prefix)) != 0)
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    const char *path = path_join(host->arena, path_parent(directory, file), text + strlen(prefix));
    struct host_path found = host_locate(host, path);
    return found.error ? NULL : found.path;
}

const char *git_read_text(const struct host *host, const char *path)
{
    AUTO_FD int file = resolve_open(host->root, path);
    AUTO_BUFFER struct buffer text = {0};
    stamps_want(host->stamps, path);
    if (file < 0 || git_file_read(&text, file, GIT_CONFIG_MAX_BYTES) < 0) {
        host_note_failure(host, path, errno);
        return NULL;
    }
    if (strlen(buffer_text(&text)) != text.length)
        return NULL;
    return arena_copy(host->arena, buffer_text(&text));
}

const char *git_submodule_worktree(const struct host *host, const char *repository)
{
    const char *text = git_read_text(host, path_join(host->arena, repository, "config")), *value = NULL;
    struct git_config config;
    if (text && git_config_parse(&config, host->arena, text))
        value = git_config_get(&config, "core.worktree");
    if (!value)
        return NULL;
    return host_locate(host, path_join(host->arena, repository, value)).path;
}

bool git_is_repository(const struct host *host, const char *directory)
{
    static const char *const parts[] = {"HEAD", "objects", "refs"};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (host_locate(host, path_join(host->arena, directory, parts[i])).error)
            return false;
    return true;
}

const char *git_common_of(const struct host *host, const char *own)
{
    char worktrees[PATH_MAX], common[PATH_MAX];
    path_parent(common, path_parent(worktrees, own));
    if (strcmp(path_name(worktrees), "worktrees") == 0 && git_is_repository(host, common))
        return arena_copy(host->arena, common);
    return own;
}

/*
 * A tool can forge the workdir's .git file. So the directory that it names must point back here, and a
 * worktree's repository is found by its location, two levels up, and not by a `commondir` file.
 */
const char *git_common_directory(const struct host *host, const char *workdir)
{
    const char *dot_git = path_join(host->arena, workdir, ".git");
    const char *own = git_follow_pointer(host, dot_git, "gitdir: ");
    if (!own || path_within(workdir, own))
        return NULL;
    const char *back = git_submodule_worktree(host, own);
    if (back && strcmp(back, workdir) == 0 && git_is_repository(host, own))
        return own;

    back = git_follow_pointer(host, path_join(host->arena, own, "gitdir"), "");
    if (!back || strcmp(back, dot_git) != 0)
        return NULL;
    const char *common = git_common_of(host, own);
    /* A back pointer that a jail could have written must not grant what that jail could not write. */
    if (common == own || (host_writable_above(host, own) && !host_writable_above(host, common)))
        return NULL;
    return common;
}
