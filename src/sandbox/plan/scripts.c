/* The project's own scripts, and whether a command may run them. */
#include "sandbox/plan/scripts.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"

#define WORD_ENDS " \t\n;&|()<>{}`'\"=@"

enum {
    MOST_ENTRIES = 2000 /* a workdir with more is taken to have scripts */
};

static const char *const suffixes[] = {".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".pl", ".sh"};
static const char *const of_others[] = {"node_modules", "site-packages", "vendor"};
/* Wherever they stand, as after `timeout 60` or in a Makefile. */
static const char *const runners[] = {"python", "python[0-9]*", "node", "ruby*",  "perl*",  "php*",
                                      "npm",    "npx",          "pnpm", "yarn",   "pytest", "tox",
                                      "nox",    "uv",           "uvx",  "poetry", "pipenv", "bundle",
                                      "rake",   "composer",     "just", "mise",   "ctest"};

static bool has_suffix(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && string_list_has(STRING_LIST(suffixes), suffix);
}

bool scripts_is_own(const struct plan *plan, const char *path)
{
    if (!has_suffix(path) || !path_within(path, plan->workdir))
        return false;
    for (const char *name = path; *name; name = glob_next_name(name))
        for (size_t i = 0; i < COUNT(of_others); i++)
            if (glob_match_name(of_others[i], name))
                return false;
    return true;
}

/* A shell runs a script, or what is typed, unless its command is among the words too. */
static bool names_runner(const struct command *command)
{
    AUTO_ARENA struct arena arena = {0};
    bool awaits_command = false;
    for (size_t i = 0; i < command->texts.count; i++) {
        char *rest = arena_copy(&arena, command->texts.items[i]);
        for (const char *word; (word = strsep(&rest, WORD_ENDS));) {
            if (!*word)
                continue;
            if ((awaits_command && word[0] != '-') ||
                glob_match_any(STRING_LIST(runners), path_name(word), 0) ||
                (i >= command->argument_count && has_suffix(word)))
                return true;
            awaits_command =
                (awaits_command && fnmatch("-*c", word, 0) != 0) || command_is_shell(path_name(word));
        }
    }
    return awaits_command;
}

enum program_kind {
    PROGRAM_ABSENT,
    PROGRAM_SCRIPT,
    PROGRAM_OTHER
};

/* The workdir is hostile: this opens nothing but a regular file, and triggers no automount at the end. */
static enum program_kind kind_of(const char *path)
{
    char start[2];
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return PROGRAM_ABSENT;
    AUTO_FD int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return read(file, start, sizeof start) == sizeof start && memcmp(start, "#!", 2) == 0 ? PROGRAM_SCRIPT
                                                                                          : PROGRAM_OTHER;
}

/* One in the workdir is not looked at: after a `cd`, or a build, it may be anything. */
static bool may_be_script(const struct plan *plan, const char *program)
{
    AUTO_ARENA struct arena arena = {0};
    if (strcmp(program, ".") == 0 || strcmp(program, "source") == 0 || strchr(program, '$'))
        return true;
    if (strchr(program, '/'))
        return program[0] != '/' || path_within(program, plan->workdir) || kind_of(program) == PROGRAM_SCRIPT;
    char *rest = NULL;
    for (const char **pair = plan->environment.items; *pair; pair++)
        if (strncmp(*pair, "PATH=", strlen("PATH=")) == 0)
            rest = arena_copy(&arena, *pair + strlen("PATH="));
    enum program_kind kind = PROGRAM_ABSENT;
    for (const char *directory; kind == PROGRAM_ABSENT && (directory = strsep(&rest, ":"));)
        kind = directory[0] == '/' ? kind_of(path_join(&arena, directory, program)) : PROGRAM_ABSENT;
    return kind == PROGRAM_SCRIPT;
}

static bool may_have_script(int parent, const char *name, size_t *entries)
{
    AUTO_DIR DIR *directory = fd_open_directory(parent, name);
    AUTO_ARENA struct arena arena = {0};
    struct string_list inner = {0};
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));) {
        if (++*entries > MOST_ENTRIES || has_suffix(entry->d_name))
            return true;
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && strcmp(entry->d_name, ".git") != 0 &&
            !string_list_has(STRING_LIST(of_others), entry->d_name))
            LIST_ADD(&arena, &inner, arena_copy(&arena, entry->d_name));
    }
    for (size_t i = 0; i < inner.count; i++)
        if (may_have_script(dirfd(directory), inner.items[i], entries))
            return true;
    return false;
}

bool scripts_may_run(const struct command *command, const struct plan *plan)
{
    bool interprets = names_runner(command);
    for (size_t i = 0; i < command->program_words.count && !interprets; i++)
        interprets = may_be_script(plan, command->program_words.items[i]);
    return interprets && plan->mode != WORKDIR_SCRATCH &&
           may_have_script(AT_FDCWD, plan->workdir, &(size_t){0});
}
