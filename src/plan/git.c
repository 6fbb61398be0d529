/* What a jail needs to know of git: the caller's identity, and where a linked worktree's repository is. */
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
    if (lstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        fd_read_file(AT_FDCWD, file, text, sizeof text) < 0 || strncmp(text, prefix, strlen(prefix)) != 0)
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    const char *path = path_join(host->arena, path_parent(directory, file), text + strlen(prefix));
    struct host_path found = host_locate(host, path);
    return found.error ? NULL : found.path;
}

/*
 * The workdir's .git file is the tool's to forge. So the directory that it names must point back here, and
 * the repository is found by its place, two levels up, and not by a `commondir` file.
 */
const char *git_common_directory(const struct host *host, const char *workdir)
{
    const char *dot_git = path_join(host->arena, workdir, ".git");
    const char *own = follow_pointer(host, dot_git, "gitdir: ");
    if (!own)
        return NULL;
    const char *back = follow_pointer(host, path_join(host->arena, own, "gitdir"), "");
    char worktrees[PATH_MAX], common[PATH_MAX];
    path_parent(common, path_parent(worktrees, own));
    if (!back || strcmp(back, dot_git) != 0 || strcmp(path_name(worktrees), "worktrees") != 0)
        return NULL;
    /* A pointer back that a jail could have written proves nothing about a directory that it could not. */
    if (host_writable_above(host, own) && !host_writable_above(host, common))
        return NULL;
    return arena_copy(host->arena, common);
}

/* Values are copied as written, quotes and comments too, for git to read. Includes are not followed. */
static void copy_identity(struct buffer *out, const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || buffer_read(&text, fd, 1 << 20) < 0 || !text.data)
        return;
    char section[32] = "", key[32], *rest = text.data;
    if (strncmp(rest, "\xef\xbb\xbf", 3) == 0)
        rest += 3;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        int used = 0;
        if (sscanf(line, " [%31[^]]]%n", section, &used) == 1)
            line += used;
        used = 0;
        if (sscanf(line, " %31[A-Za-z] =%n", key, &used) != 1 || !used || line[strlen(line) - 1] == '\\')
            continue;
        for (size_t i = 0; i < COUNT(identity); i++)
            if (strcasecmp(section, identity[i].section) == 0 && strcasecmp(key, identity[i].key) == 0)
                buffer_printf(out, "[%s]\n\t%s =%s\n", identity[i].section, identity[i].key, line + used);
    }
}

const char *git_identity(struct arena *arena, const char *home, const char *config_home)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!config_home || config_home[0] != '/')
        config_home = path_join(arena, home, ".config");
    copy_identity(&text, path_join(arena, config_home, "git/config"));
    copy_identity(&text, path_join(arena, home, ".gitconfig"));
    return arena_copy(arena, buffer_text(&text));
}
