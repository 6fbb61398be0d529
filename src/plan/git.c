/* What a jail needs to know of git: the caller's identity, and where a work tree's repository is. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/path.h"
#include "plan/planner.h"

static const struct {
    const char *section, *key;
} identity[] = {{"user", "name"}, {"user", "email"}, {"init", "defaultBranch"}};

/* Follows the path in FILE, after PREFIX, from the directory that holds FILE. NULL if there is none. */
static const char *follow_pointer(const struct host *host, const char *file, const char *prefix)
{
    char text[PATH_MAX], directory[PATH_MAX];
    struct stat status;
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

/* The last value of KEY in SECTION, as written, quotes and comments too; or NULL. Includes are not followed.
 */
static const char *config_value(struct arena *arena, const char *text, const char *wanted_section,
                                const char *wanted_key)
{
    char section[32] = "", key[32], *rest = arena_copy(arena, text);
    const char *value = NULL;

    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        int used = 0;
        if (sscanf(line, " [%31[^]]]%n", section, &used) == 1)
            line += used;
        used = 0;
        if (sscanf(line, " %31[A-Za-z] = %n", key, &used) == 1 && used && line[strlen(line) - 1] != '\\' &&
            strcasecmp(section, wanted_section) == 0 && strcasecmp(key, wanted_key) == 0)
            value = line + used;
    }
    return value;
}

/* "" if there is none. */
static const char *read_config(const struct host *host, const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || buffer_read(&text, fd, 1 << 20) < 0) {
        host_note_failure(host, path, errno);
        return "";
    }
    return arena_copy(host->arena,
                      buffer_text(&text) + (strncmp(buffer_text(&text), "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
}

const char *git_submodule_worktree(const struct host *host, const char *repository)
{
    const char *config = read_config(host, path_join(host->arena, repository, "config"));
    const char *value = config_value(host->arena, config, "core", "worktree");
    return value ? host_locate(host, path_join(host->arena, repository, value)).path : NULL;
}

static bool is_repository(const struct host *host, const char *directory)
{
    static const char *const parts[] = {"HEAD", "objects", "refs"};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (host_locate(host, path_join(host->arena, directory, parts[i])).error)
            return false;
    return true;
}

/*
 * The workdir's .git file is the tool's to forge. So the directory that it names must point back here, and a
 * worktree's repository is found by its place, two levels up, and not by a `commondir` file.
 */
const char *git_common_directory(const struct host *host, const char *workdir)
{
    const char *dot_git = path_join(host->arena, workdir, ".git");
    const char *own = follow_pointer(host, dot_git, "gitdir: ");
    if (!own || path_within(workdir, own))
        return NULL;
    const char *back = git_submodule_worktree(host, own);
    if (back && strcmp(back, workdir) == 0 && is_repository(host, own))
        return own;

    back = follow_pointer(host, path_join(host->arena, own, "gitdir"), "");
    char worktrees[PATH_MAX], common[PATH_MAX];
    path_parent(common, path_parent(worktrees, own));
    if (!back || strcmp(back, dot_git) != 0 || strcmp(path_name(worktrees), "worktrees") != 0 ||
        !is_repository(host, common))
        return NULL;
    /* A pointer back that a jail could have written proves nothing about a directory that it could not. */
    if (host_writable_above(host, own) && !host_writable_above(host, common))
        return NULL;
    return arena_copy(host->arena, common);
}

const char *git_identity(const struct host *host, const char *home, const char *config_home)
{
    struct arena *arena = host->arena;
    AUTO_BUFFER struct buffer text = {0};
    if (!config_home || config_home[0] != '/')
        config_home = path_join(arena, home, ".config");
    const char *configs =
        arena_printf(arena, "%s\n%s", read_config(host, path_join(arena, config_home, "git/config")),
                     read_config(host, path_join(arena, home, ".gitconfig")));
    for (size_t i = 0; i < COUNT(identity); i++) {
        const char *value = config_value(arena, configs, identity[i].section, identity[i].key);
        if (value)
            buffer_printf(&text, "[%s]\n\t%s = %s\n", identity[i].section, identity[i].key, value);
    }
    return arena_copy(arena, buffer_text(&text));
}
