/* Where Python looks for code. */
#include "programs/flow/python.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"

enum {
    PTH_FILE_MAX = 1 << 20
};

bool python_is_interpreter(const char *program)
{
    const char *name = path_name(program);
    return strlen(name) <= NAME_MAX && fnmatch("@(python|pypy)*([0-9.t])", name, FNM_EXTMATCH) == 0;
}

struct python_options python_read_options(struct string_list words)
{
    struct python_options options = {0};
    for (size_t i = 1; i < words.count && strcmp(words.items[i], "-") != 0; i++) {
        const char *word = words.items[i];
        if (word[0] != '-') {
            options.script = word;
            break;
        }
        if (word[1] == '-') {
            i += strcmp(word, "--check-hash-based-pycs") == 0;
            continue;
        }
        size_t switches = strcspn(word, "cmWX"); /* Each of these takes the rest, or else the next word. */
        options.is_safe |= strcspn(word, "IP") < switches;
        if (word[switches] == 'c' || word[switches] == 'm')
            break;
        i += word[switches] && !word[switches + 1];
    }
    return options;
}

struct string_list python_restrict(struct arena *arena, struct string_list words)
{
    struct python_options options = python_read_options(words);
    if (!words.count || !python_is_interpreter(words.items[0]) || options.script || options.is_safe)
        return words;
    struct string_list restricted = {0};
    LIST_ADD(arena, &restricted, words.items[0]);
    LIST_ADD(arena, &restricted, "-P");
    for (size_t i = 1; i < words.count; i++)
        LIST_ADD(arena, &restricted, words.items[i]);
    return restricted;
}

static void read_pth_file(struct python_additions *out, struct arena *arena, const char *file)
{
    char parent[PATH_MAX];
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    buffer_read(&text, fd, PTH_FILE_MAX); /* Python passes over one that it cannot read, too. */
    for (char *rest = text.data, *line; (line = strsep(&rest, "\r\n"));)
        if (*line && *line != '#' && fnmatch("import[ \t]*", line, 0) != 0)
            LIST_ADD(arena, out,
                     (struct python_addition){file, path_join(arena, path_parent(parent, file), line)});
}

static void read_prefix(struct python_additions *out, struct arena *arena, const char *prefix)
{
    glob_t files = {0};
    glob(arena_printf(arena, "%s/{,local/}lib/{python,pypy}*/{site,dist}-packages/*.pth",
                      glob_escape(arena, prefix)),
         GLOB_BRACE, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        read_pth_file(out, arena, arena_copy(arena, files.gl_pathv[i]));
    globfree(&files);
}

struct python_additions python_find_additions(struct arena *arena, const char *executable)
{
    struct python_additions found = {0};
    /* Not its real path: a virtual environment's interpreter is a symbolic link out of that environment. */
    if (executable)
        read_prefix(&found, arena,
                    arena_printf(arena, "%.*s..", (int)(path_name(executable) - executable), executable));
    if (getenv("HOME"))
        read_prefix(&found, arena, path_join(arena, getenv("HOME"), ".local"));
    return found;
}
