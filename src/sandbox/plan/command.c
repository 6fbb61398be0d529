/* Reads the command for the programs that it runs and the variables that it uses. */
#include "sandbox/plan/command.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"

#define BEFORE_WORD " \t\n;&|(`'\""

enum {
    MAX_SCRIPT_SIZE = 256 << 10,
    MAX_PROGRAMS = 64
};

static const char *const shells[] = {"sh", "bash", "dash", "zsh"};
static const char *const interpreters[] = {"sh",    "bash",  "dash", "zsh",    "python*", "node",
                                           "ruby*", "perl*", "php*", "source", "."};
/* Words after which a command is still to come. */
static const char *const prefixes[] = {"*=*", "!",     "{",     "if",  "then", "elif",  "else",
                                       "do",  "while", "until", "env", "exec", "nohup", "time"};
static const char *const package_managers[] = {"npm", "pnpm", "yarn"};

void command_add_script(struct command *command, const char *name)
{
    char *path = path_clean(path_join(command->arena, command->directory, name));
    const struct plan *plan = command->plan;
    if (plan &&
        (plan->mode == WORKDIR_SCRATCH || !path_within(path, plan->workdir) || plan_hides(plan, path)))
        return;
    AUTO_FD int file = fd_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= MAX_SCRIPT_SIZE &&
        buffer_read(&text, file, MAX_SCRIPT_SIZE) == 0)
        LIST_ADD(command->arena, &command->texts, arena_copy(command->arena, buffer_text(&text)));
}

bool command_is_shell(const char *program)
{
    return string_list_has(STRING_LIST(shells), program);
}

bool command_is_interpreter(const char *program)
{
    return glob_match_any(STRING_LIST(interpreters), program, 0);
}

static void add_simple_command(struct command *command, struct string_list words)
{
    size_t at = 0;
    while (at < words.count && glob_match_any(STRING_LIST(prefixes), words.items[at], 0))
        at++;
    if (at == words.count || command->programs.count == MAX_PROGRAMS)
        return;
    const char *path = words.items[at++], *program = path_name(path);
    LIST_ADD(command->arena, &command->programs, program);
    LIST_ADD(command->arena, &command->program_words, path);
    while (at < words.count && words.items[at][0] == '-')
        at++;
    if (command_is_interpreter(program) && at < words.count)
        command_add_script(command, words.items[at]);
    else if (string_list_has(STRING_LIST(package_managers), program))
        command_add_script(command, "package.json");
    else if (strcmp(program, "make") == 0)
        command_add_script(command, "Makefile");
    else if (strchr(path, '/'))
        command_add_script(command, path);
}

static bool starts_job(const char *line)
{
    for (const char *at = line; (at = strchr(at, '&')); at++)
        if (at > line && !strchr("&<>|", at[-1]) && at[1] != '&' && at[1] != '>')
            return true;
    return strstr(line, "$$");
}

static void add_shell_line(struct command *command, const char *line)
{
    command->has_jobs = starts_job(line);
    for (char *rest = arena_copy(command->arena, line), *part; (part = strsep(&rest, ";&|()`\n"));) {
        struct string_list words = {0};
        for (const char *word; (word = strsep(&part, " \t"));)
            if (*word)
                LIST_ADD(command->arena, &words, word);
        add_simple_command(command, words);
    }
}

void command_read(struct command *command, char *const *argv)
{
    struct string_list words = {0};
    for (; argv && *argv; argv++) {
        LIST_ADD(command->arena, &words, *argv);
        LIST_ADD(command->arena, &command->texts, *argv);
    }
    command->argument_count = words.count;
    add_simple_command(command, words);
    if (!command->programs.count || !command_is_shell(command->programs.items[0]))
        return;
    for (size_t i = 1; i + 1 < words.count; i++) {
        if (fnmatch("-*c", words.items[i], 0) == 0) {
            add_shell_line(command, words.items[i + 1]);
            return;
        }
    }
}

bool command_runs(const struct command *command, const char *program)
{
    return string_list_has(&command->programs, program);
}

/* Whether a text has WORD, with a start and an end that FITS accepts. */
static bool mentions(const struct command *command, const char *word,
                     bool (*fits)(const char *text, const char *at, char next))
{
    size_t length = strlen(word);
    for (size_t i = 0; i < command->texts.count && length; i++)
        for (const char *text = command->texts.items[i], *at = text; (at = strstr(at, word)); at += length)
            if (fits(text, at, at[length]))
                return true;
    return false;
}

/* NAME=${NAME:-default} is a use. */
static bool is_assignment(const char *text, const char *at, char next)
{
    if (next != '=' || (at != text && !strchr(BEFORE_WORD, at[-1])))
        return false;
    size_t length = strcspn(at, "=");
    const char *value = at + length + 1;
    return strncmp(value + strspn(value, "\"${"), at, length) != 0;
}

static bool is_use(const char *text, const char *at, char next)
{
    static const char *const leads[] = {"$",    "${",   "$(",           "env.",    "env[",       "environ[",
                                        "ENV[", "ENV{", "environ.get(", "getenv(", "ENV.fetch(", "printenv "};
    if (isalnum((unsigned char)next) || next == '_')
        return false;
    bool is_quoted = at > text && next == at[-1] && strchr("'\"", next);
    /* A program that reads its environment by a computed name has that name in quotes somewhere. */
    if (is_quoted && isupper((unsigned char)*at) &&
        (strstr(text, "environ") || strstr(text, "getenv(") || strstr(text, "process.env") ||
         strstr(text, "ENV[")))
        return true;
    at -= is_quoted;
    for (size_t i = 0; i < COUNT(leads); i++) {
        size_t length = strlen(leads[i]);
        if ((size_t)(at - text) >= length && strncmp(at - length, leads[i], length) == 0)
            return true;
    }
    return false;
}

bool command_uses_variable(const struct command *command, const char *name)
{
    static const char *const of_the_shell[] = {"_", "OLDPWD", "SHLVL", "PS[1-4]", "ENV", "MAIL", "CDPATH"};
    return mentions(command, name, is_use) && !mentions(command, name, is_assignment) &&
           !glob_match_any(STRING_LIST(of_the_shell), name, 0);
}

bool command_has_word(char *const *argv, const char *word)
{
    size_t length = strlen(word);
    for (; argv && *argv; argv++)
        for (const char *at = *argv; (at = strstr(at, word)); at += length)
            if ((at == *argv || strchr(BEFORE_WORD, at[-1])) && strchr(" \t\n;&|)`'\"<>", at[length]))
                return true;
    return false;
}

static void explain_host_name(const struct plan *plan, struct notices *out)
{
    if (strcmp(plan->hostname, PLAN_HOSTNAME) == 0)
        notices_printf(out, "not_visible", NULL,
                       "the jail's name is %s; for the host's, put in a policy: inherit: {hostname: true}",
                       PLAN_HOSTNAME);
}

static bool starts_name(const char *text, const char *at, char next)
{
    (void)next;
    return at == text || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
}

void command_explain_texts(const struct command *command, const struct plan *plan, struct notices *out)
{
    static const char *const host_names[] = {"gethostname", "getfqdn(",      "platform.node(",
                                             "hostname()",  "$HOSTNAME",     "${HOSTNAME}",
                                             "$(hostname",  "shell hostname"};
    for (size_t i = 0; i < COUNT(host_names); i++)
        if (mentions(command, host_names[i], starts_name))
            explain_host_name(plan, out);
    for (size_t i = 0; i < plan->withheld_variables.count; i++) {
        const char *name = plan->withheld_variables.items[i];
        if (command_uses_variable(command, name))
            notices_printf(out, "not_visible", NULL,
                           "the command uses the variable %s, which the jail lacks; pass it with --env %s",
                           name, name);
    }
}

static void explain_programs(const struct command *command, struct notices *out,
                             const struct string_list *programs, const char *what)
{
    for (size_t i = 0; i < programs->count; i++)
        if (command_runs(command, programs->items[i]))
            notices_printf(out, "not_visible", NULL,
                           "%s sees only the %s of this %s; for the host's, run it outside the jail",
                           programs->items[i], what, command->plan->origin ? "session" : "call");
}

static bool uses_host_name(const struct command *command, char *const *argv)
{
    return command_runs(command, "hostname") ||
           (command_runs(command, "uname") &&
            (command_has_word(argv, "-a") || command_has_word(argv, "-n"))) ||
           (command_runs(command, "ssh-keygen") && command_has_word(argv, "-t") &&
            !command_has_word(argv, "-C"));
}

void command_explain_namespaces(const struct command *command, char *const *argv, struct plan *plan)
{
    static const char *const of_processes[] = {"ps", "top", "pstree"};
    static const char *const of_a_process[] = {"pgrep", "pkill", "pidof", "killall", "kill", "lsof", "fuser"};
    static const char *const of_sockets[] = {"ss", "netstat", "ip", "ifconfig"};
    if (uses_host_name(command, argv))
        explain_host_name(plan, &plan->notices);
    if (command->has_jobs)
        return;
    explain_programs(command, &plan->notices, STRING_LIST(of_processes), "processes");
    /* In a session these are for what an earlier call started, and fail if they find nothing. */
    explain_programs(command, plan->origin ? &plan->notices_on_failure : &plan->notices,
                     STRING_LIST(of_a_process), "processes");
    explain_programs(command, &plan->notices, STRING_LIST(of_sockets), "network");
}
