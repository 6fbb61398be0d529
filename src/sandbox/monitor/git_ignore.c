/* Matches a path against git's ignore files. */
#include "sandbox/monitor/git_ignore.h"

#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/git_file.h"

enum {
    LARGEST_FILE = 256 << 10
};

static bool line_matches(struct arena *arena, char *line, const char *name)
{
    size_t length = strlen(line);
    while (length && strchr(" \r/", line[length - 1]))
        line[--length] = '\0';
    if (!length || line[0] == '#')
        return false;
    if (!strchr(line, '/'))
        line = arena_printf(arena, "**/%s", line);
    return glob_match_tree(line, name);
}

/* The last line of FILE that matches NAME sets *IGNORED. */
static void apply_file(const struct classifier *files, const char *file, const char *name,
                       enum git_ignore *ignored)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct resolved found;
    resolve_path(&found, &(struct resolver){.root = files->jail_root}, file);
    if (found.error || path_within(found.path, "/proc"))
        return;
    AUTO_FD int fd = resolve_open(files->jail_root, found.path);
    if (fd < 0 || git_file_read(&text, fd, LARGEST_FILE) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        bool negates = line[0] == '!';
        if (line_matches(&arena, line + negates, name))
            *ignored = negates ? GIT_NEGATED : GIT_IGNORED;
    }
}

enum git_ignore git_ignore_find(const struct classifier *files, const struct git_hidden_files *hiding,
                                const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    const struct string_list *general = &files->plan->git.ignore_files;
    enum git_ignore ignored = GIT_UNMENTIONED;
    for (size_t i = 0; i < general->count; i++)
        apply_file(files, general->items[i], name, &ignored);
    apply_file(files, hiding->exclude, name, &ignored);
    for (const char *rest = name; *rest; rest = glob_next_name(rest))
        apply_file(files, arena_printf(&arena, "%s/%.*s.gitignore", hiding->top, (int)(rest - name), name),
                   rest, &ignored);
    return ignored;
}
