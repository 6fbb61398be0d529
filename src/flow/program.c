/* The files that a run's program is started from. */
#include "flow/program.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/path.h"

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

/* As execvp will: PATH may lead into the workdir, as that of a virtual environment does. Or NULL. */
static const char *find_executable(const char *name, const char *workdir, struct arena *arena)
{
    if (strchr(name, '/'))
        return path_join(arena, workdir, name);
    const char *variable = getenv("PATH");
    char *rest = variable ? arena_copy(arena, variable) : NULL;
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        const char *path = path_join(arena, path_join(arena, workdir, directory), name);
        if (is_file(path) && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

json_t *program_list_files(const json_t *argv, const char *workdir)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *files = json_array();
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(argv, i));
        const char *path = i ? path_join(&arena, workdir, word) : find_executable(word, workdir, &arena);
        if (!path || !is_file(path))
            continue;
        json_array_append_new(files, json_string(path));
        /* An interpreter on PATH may be a script itself, and so may an option's value: --env-file FILE. */
        bool leads_on =
            i ? strncmp(json_string_value(json_array_get(argv, i - 1)), "--", 2) == 0 : !strchr(word, '/');
        if (!leads_on && !is_binary(path))
            break;
    }
    return files;
}

static bool is_exposed(const char *path, const char *workdir, struct arena *arena)
{
    char real[PATH_MAX], *plain = arena_copy(arena, path);
    path_clean(plain);
    return path_within(plain, workdir) || (realpath(path, real) && path_within(real, workdir));
}

const char *program_name_exposed(const json_t *files, const char *workdir, struct arena *arena)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        if (is_exposed(path, workdir, arena))
            buffer_printf(&names, "%s%s", names.length ? ", " : "", path);
    }
    return names.length ? arena_copy(arena, names.data) : NULL;
}
