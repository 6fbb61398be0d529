/* Finds where a program's code comes from. A wrong guess must refuse a safe command, not pass another. */
#include "programs/flow/code_paths.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "programs/flow/program.h"
#include "programs/flow/python.h"

#define MOVE_IT "keep the program elsewhere, or give the tools a directory of their own with -C DIR"
#define NAME_A_SCRIPT "name an interpreter and a script that lie elsewhere, by their full paths"

/* Names, as extended patterns of fnmatch(3). */
#define NODE "node?(js)"
#define SHELL "@(sh|ash|bash|dash|ksh|zsh|.|source)"
#define PERL_OR_RUBY "@(perl|ruby)*([0-9.])"
/* After these words of the shell's, a command is still to come. */
#define KEYWORD "@(!|{|if|then|elif|else|do|while|until|export)"
/* These run the command that follows their own arguments. */
#define WRAPPER "@(env|exec|command|time|timeout|nice|ionice|nohup|setsid|stdbuf|flock|taskset|chrt|xvfb-run)"
/* These take code, or settings that name code, from the current directory, whatever they are told to run. */
#define LAUNCHER                                                                                             \
    "@(npm|npx|pnpm|pnpx|yarn|bun|bunx|deno|tsx|ts-node|uv|uvx|poetry|pipenv|pdm|hatch|pixi|tox|nox|pytest|" \
    "uvicorn|gunicorn|flask|celery|ipython|make|gmake|just|task|cargo|go|bundle|rake|mvn|gradle|sbt|dotnet|" \
    "mix|composer|php*([0-9.])|lua*([0-9.])|luajit|R|Rscript|direnv)"

enum {
    DEPTH_MAX = 8,
    SHEBANG_MAX = 256
};

enum loader_effect {
    EFFECT_PATHS,      /* its value lists files or directories to load from */
    EFFECT_CURRENT,    /* code is looked for in the current directory */
    EFFECT_SHELL_TEXT, /* the next operand is commands */
    EFFECT_TEXT,       /* the program is on the command line, and there is no script */
};

static const struct loader_option {
    const char *interpreter, *option;
    enum loader_effect effect;
} loader_options[] = {
    {NODE, "@(-r|--require|--import|--?(experimental-)loader|--env-file?(-if-exists))", EFFECT_PATHS},
    {NODE, "@(-e|-p|-pe|-i|--eval|--print|--interactive|--run|--test)", EFFECT_CURRENT},
    {PERL_OR_RUBY, "-I", EFFECT_PATHS},
    {PERL_OR_RUBY, "-*([alnpw])[eE]", EFFECT_TEXT},
    {SHELL, "-*([a-zA-Z])c*([a-zA-Z])", EFFECT_SHELL_TEXT},
};

/* A variable lists paths, unless it holds the options of an interpreter. */
static const struct {
    const char *name, *interpreter;
} loader_variables[] = {
    {"@(PATH|BASH_ENV|ZDOTDIR|LD_LIBRARY_PATH|LD_PRELOAD|LD_AUDIT|GCONV_PATH|OPENSSL_CONF)", NULL},
    {"@(PYTHONPATH|PYTHONHOME|PYTHONUSERBASE|PYTHONPYCACHEPREFIX|NODE_PATH|NODE_COMPILE_CACHE|CLASSPATH)",
     NULL},
    {"@(RUBYLIB|GEM_HOME|GEM_PATH|BUNDLE_GEMFILE|PERL5LIB|PERLLIB)", NULL},
    {"NODE_OPTIONS", "node"},
    {"RUBYOPT", "ruby"},
    {"PERL5OPT", "perl"},
};

struct finder {
    struct arena *arena;
    const char *workdir;
    struct code_paths found;
    unsigned depth;
};

/* fnmatch recurses for each repetition, and a word may have megabytes. */
static bool matches(const char *pattern, const char *name)
{
    return strlen(name) <= NAME_MAX && fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

#define BLANKS " \t\r"
#define ENDINGS ";&|()`\n"

static const char *next_word(struct arena *arena, const char **text)
{
    AUTO_BUFFER struct buffer word = {0};
    const char *at = *text;
    for (char quote = '\0'; *at && (quote || !strchr(BLANKS ENDINGS, *at)); at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else if (strncmp(at, "$PWD", 4) == 0 || strncmp(at, "${PWD}", 6) == 0) {
            buffer_add_text(&word, ".");
            at += at[1] == '{' ? 5 : 3;
        } else {
            at += *at == '\\' && quote != '\'' && at[1];
            buffer_add(&word, at, 1);
        }
    }
    *text = at;
    return arena_copy(arena, buffer_text(&word));
}

/*
 * The words of the first simple command at *TEXT, which may be none. Moves *TEXT past it. This knows a
 * shell's quotes, and of its expansions only $PWD.
 */
static struct string_list next_command(struct arena *arena, const char **text)
{
    struct string_list words = {0};
    for (*text += strspn(*text, BLANKS); !strchr(ENDINGS "#", **text); *text += strspn(*text, BLANKS)) {
        const char *word = next_word(arena, text);
        LIST_ADD(arena, &words, word);
    }
    if (**text == '#')
        *text = strchrnul(*text, '\n');
    *text += **text != '\0';
    return words;
}

static struct string_list after(struct string_list words, size_t count)
{
    return (struct string_list){words.items + count, words.count - count};
}

static struct code_path *add(struct finder *finder, const char *name, const char *subject, const char *advice)
{
    const char *path = path_join(finder->arena, finder->workdir, name);
    LIST_ADD(finder->arena, &finder->found, (struct code_path){path, subject, advice, false});
    return &finder->found.items[finder->found.count - 1];
}

static void add_current_directory(struct finder *finder, const char *command, const char *advice)
{
    add(finder, ".", arena_printf(finder->arena, "%s takes code from its current directory,", command),
        advice);
}

/* An empty entry is the current directory. */
static void add_list(struct finder *finder, const char *name, const char *list, const char *advice)
{
    char *rest = arena_copy(finder->arena, strncmp(list, "file://", 7) == 0 ? list + 7 : list);
    for (const char *entry; (entry = strsep(&rest, strcmp(name, "LD_PRELOAD") == 0 ? ": " : ":"));) {
        const char *verb = *entry ? "names" : "has an empty entry, which stands for";
        add(finder, entry, arena_printf(finder->arena, "%s %s", name, verb), advice)->has_packages =
            strcmp(name, "PYTHONPATH") == 0;
    }
}

/* Returns whether NAME exists, and so is the script rather than an option's value. */
static bool add_script(struct finder *finder, const char *interpreter, const char *name)
{
    char real[PATH_MAX], parent[PATH_MAX];
    if (!realpath(path_join(finder->arena, finder->workdir, name), real))
        return false;
    add(finder, name, "the program is", MOVE_IT);
    if (python_is_interpreter(interpreter))
        add(finder, path_parent(parent, real), "the program imports from", MOVE_IT)->has_packages = true;
    return true;
}

static void add_python(struct finder *finder, const char *executable, struct string_list words)
{
    struct python_options options = python_read_options(words);
    if (options.script && !add_script(finder, path_name(words.items[0]), options.script))
        add(finder, options.script, "the program is", MOVE_IT);
    if (!options.script && !options.is_safe)
        add_current_directory(finder, words.items[0], "give it the option -P");
    struct python_additions additions = python_find_additions(finder->arena, executable);
    for (const struct python_addition *each = additions.items; each < additions.items + additions.count;
         each++)
        add(finder, each->directory, arena_printf(finder->arena, "%s names", each->file),
            "run the program with a Python in which the project is not installed as editable");
}

/* The option that WORD is, or NULL. Sets *VALUE if WORD has its value too, as in --import=x and -Ilib. */
static const struct loader_option *find_option(struct arena *arena, const char *interpreter, const char *word,
                                               const char **value)
{
    size_t length = strncmp(word, "-I", 2) == 0 ? 2 : strcspn(word, "=");
    const char *option = arena_copy_n(arena, word, length);
    *value = word[length] ? word + length + (word[length] == '=') : NULL;
    for (size_t i = 0; i < COUNT(loader_options); i++)
        if (matches(loader_options[i].interpreter, interpreter) && matches(loader_options[i].option, option))
            return &loader_options[i];
    return NULL;
}

static void add_command(struct finder *finder, struct string_list words);

static void add_shell_text(struct finder *finder, const char *text)
{
    while (*text)
        add_command(finder, next_command(finder->arena, &text));
}

/* Returns whether WORDS, which follow the interpreter, say where its program is. */
static bool add_arguments(struct finder *finder, const char *interpreter, struct string_list words)
{
    bool is_text = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *value;
        const struct loader_option *option = find_option(finder->arena, interpreter, word, &value);
        if (!option && word[0] != '-') {
            if (is_text)
                add_shell_text(finder, word);
            if (is_text || add_script(finder, interpreter, word))
                return true;
        } else if (option && option->effect == EFFECT_PATHS) {
            if (!value && i + 1 < words.count)
                value = words.items[++i];
            add_list(finder, word, value ? value : "", NAME_A_SCRIPT);
        } else if (option && option->effect == EFFECT_SHELL_TEXT) {
            is_text = true;
        } else if (option) {
            if (option->effect == EFFECT_CURRENT)
                add_current_directory(finder, arena_printf(finder->arena, "%s %s", interpreter, word),
                                      NAME_A_SCRIPT);
            return true;
        }
    }
    return false;
}

/* A tool could create an operand that does not exist yet. With no script, Node reads stdin. */
static void add_interpreted(struct finder *finder, const char *interpreter, struct string_list words)
{
    if (add_arguments(finder, interpreter, words))
        return;
    for (size_t i = 0; i < words.count; i++)
        if (!strchr("-$~", words.items[i][0]))
            add(finder, words.items[i], "the program is", MOVE_IT);
    if (matches(NODE, interpreter))
        add_current_directory(finder, interpreter, NAME_A_SCRIPT);
}

/* Its class path is "." unless one is given. */
static void add_java(struct finder *finder, struct string_list words)
{
    const char *variable = getenv("CLASSPATH");
    bool has_class_path = variable && *variable;
    for (size_t i = 1; i + 1 < words.count && words.items[i][0] == '-'; i++) {
        const char *option = words.items[i];
        bool is_class_path = matches("@(-cp|-classpath|--class-path|-jar)", option);
        if (is_class_path || matches("@(-p|--module-path)", option))
            add_list(finder, option, words.items[++i], MOVE_IT);
        has_class_path |= is_class_path;
    }
    if (!has_class_path)
        add_current_directory(finder, "java", "give it a class path, with -cp");
}

static void add_variable(struct finder *finder, const char *pair)
{
    const char *equals = strchrnul(pair, '='), *value = equals + (*equals == '=');
    const char *name = arena_copy_n(finder->arena, pair, (size_t)(equals - pair));
    /* The program's PATH is ours and one more directory, so an empty one would have an empty entry. */
    if (!*value && strcmp(name, "PATH") != 0)
        return;
    for (size_t i = 0; i < COUNT(loader_variables); i++) {
        if (!matches(loader_variables[i].name, name))
            continue;
        if (loader_variables[i].interpreter)
            add_arguments(finder, loader_variables[i].interpreter, next_command(finder->arena, &value));
        else
            add_list(finder, name, value,
                     "take that out of the variable; a policy's env.set can give it to the tools");
    }
}

static bool is_assignment(const char *word)
{
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return length && word[length] == '=';
}

/* WORDS follow the wrapper. Its command is the first that is a program. */
static void add_wrapped(struct finder *finder, struct string_list words)
{
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (is_assignment(word)) {
            add_variable(finder, word);
        } else if (program_is_runnable(program_find(word, finder->workdir, finder->arena))) {
            add_command(finder, after(words, i));
            return;
        } else if (strpbrk(word, " /")) {
            add_shell_text(finder, word); /* as in env -S, or a program that is absent */
        }
    }
}

static void add_shebang(struct finder *finder, const char *script)
{
    char head[SHEBANG_MAX + 1];
    if (!program_is_runnable(script) || fd_read_file(AT_FDCWD, script, head, sizeof head) < 2 ||
        strncmp(head, "#!", 2) != 0)
        return;
    const char *line = head + 2;
    struct string_list words = next_command(finder->arena, &line);
    LIST_ADD(finder->arena, &words, script);
    add_command(finder, words);
}

static void add_program(struct finder *finder, struct string_list words)
{
    const char *name = path_name(words.items[0]);
    const char *path = program_find(words.items[0], finder->workdir, finder->arena);
    if (path && !strchr("$~", words.items[0][0]))
        add(finder, path, "the program is", MOVE_IT);
    if (matches(LAUNCHER, name))
        add_current_directory(finder, name, NAME_A_SCRIPT);
    else if (matches(WRAPPER, name))
        add_wrapped(finder, after(words, 1));
    else if (python_is_interpreter(name))
        add_python(finder, path, words);
    else if (strcmp(name, "java") == 0)
        add_java(finder, words);
    else if (matches("@(" NODE "|" SHELL "|" PERL_OR_RUBY ")", name))
        add_interpreted(finder, name, after(words, 1));
    add_shebang(finder, path);
}

static void add_command(struct finder *finder, struct string_list words)
{
    for (; words.count && (is_assignment(words.items[0]) || matches(KEYWORD, words.items[0]));
         words = after(words, 1))
        add_variable(finder, words.items[0]);
    if (!words.count)
        return;
    if (finder->depth == DEPTH_MAX) {
        add_current_directory(finder, "a command that is nested this deeply", NAME_A_SCRIPT);
        return;
    }
    finder->depth++;
    add_program(finder, words);
    finder->depth--;
}

struct code_paths code_paths_find(struct arena *arena, struct string_list words, const char *workdir)
{
    struct finder finder = {.arena = arena, .workdir = workdir};
    add_command(&finder, words);
    for (char **pair = environ; *pair; pair++)
        add_variable(&finder, *pair);
    const char *home = getenv("HOME");
    if (home && *home)
        add(&finder, home, "interpreters load code from the home,", "give the tools less than that");
    return finder.found;
}
