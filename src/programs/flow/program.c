/* The files that a run's program is started from. */
#include "programs/flow/program.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "programs/flow/python.h"

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_binary(const char *path)
{
    char magic[SELFMAG];
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, magic, sizeof magic) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

bool program_is_runnable(const char *path)
{
    return path && is_file(path) && access(path, X_OK) == 0;
}

const char *program_find(const char *name, const char *workdir, struct arena *arena)
{
    if (strchr(name, '/'))
        return path_join(arena, workdir, name);
    const char *variable = getenv("PATH");
    char *rest = variable ? arena_copy(arena, variable) : NULL;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        const char *path = path_join(arena, path_join(arena, workdir, directory), name);
        if (program_is_runnable(path))
            return path;
    }
    return NULL;
}

/* The file or directory of the workdir that `-m MODULE` is meant to run; or NULL. */
static const char *find_module(const char *module, const char *workdir, struct arena *arena)
{
    static const char *const endings[] = {".py", "/__init__.py", "/__main__.py"};
    char *name = arena_copy(arena, module);
    for (char *dot; (dot = strchr(name, '.'));)
        *dot = '/';
    for (size_t i = 0; i < COUNT(endings); i++) {
        const char *path = arena_printf(arena, "%s/%s%s", workdir, name, endings[i]);
        if (is_file(path))
            return path;
    }
    return NULL;
}

/* Whether more of the program may be named after the file PATH. PREVIOUS is the word before it, or NULL. */
static bool may_precede_script(const char *path, const char *word, const char *previous)
{
    /* An interpreter on PATH may be a script itself, and so may an option's value: --env-file FILE. */
    if (!previous)
        return !strchr(word, '/') || is_binary(path);
    if (strncmp(previous, "--", 2) == 0)
        return fnmatch("*.@(py|sh|?([cm])[jt]s)", path, FNM_EXTMATCH) != 0;
    return is_binary(path);
}

json_t *program_list_files(const json_t *argv, const char *workdir)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *files = json_array();
    bool is_python = false;
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(argv, i));
        const char *previous = i ? json_string_value(json_array_get(argv, i - 1)) : NULL;
        const char *path = previous ? path_join(&arena, workdir, word) : program_find(word, workdir, &arena);
        bool is_module = is_python && previous && strcmp(previous, "-m") == 0;
        is_python |= python_is_interpreter(word);
        if (is_module)
            path = find_module(word, workdir, &arena);
        bool is_there = path && is_file(path);
        if (is_there)
            json_array_append_new(files, json_string(path));
        /* The arguments of tooljail run in a jail, so they need no protection. */
        if (is_module || strcmp(path_name(word), "tooljail") == 0 ||
            (is_there && !may_precede_script(path, word, previous)))
            break;
    }
    return files;
}

struct string_list program_words(const json_t *first, struct arena *arena)
{
    const json_t *argv = json_object_get(first, "argv");
    struct string_list words = {0};
    for (size_t i = 0; i < json_array_size(argv); i++)
        LIST_ADD(arena, &words, json_string_value(json_array_get(argv, i)));
    return python_restrict(arena, words);
}
