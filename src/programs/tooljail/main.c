/* tooljail: dispatches to a command. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "lib/base/helper.h"
#include "lib/cmdline/cli.h"
#include "lib/policy/spelling.h"
#include "lib/result/status.h"
#include "programs/tooljail/commands.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
    const char *helper; /* executed in place of `run`, so that a call loads none of its code */
} commands[] = {
    {"run", command_run, "run one command in a fresh jail", NULL},
    {"session", command_session, "list, inspect and stop the jails that last for several calls", NULL},
    {"serve", NULL, "run the calls that come over a Unix socket", "tooljail-service"},
    {"log", NULL, "list the calls that the service has run", "tooljail-service"},
    {"call", command_call, "run one command through the service", NULL},
    {"mcp", NULL, "serve jailed tools over MCP, on stdin and stdout", "tooljail-mcp"},
    {"test", NULL, "run adversarial tests of the jail, or of your tools", "tooljail-test"},
    {"check", command_check, "validate a policy, and print the effective one", NULL},
    {"learn", command_learn, "draft a policy from what a command is refused", NULL},
    {"doctor", command_doctor, "say what this host can enforce, and how to fix the rest", NULL},
    {"changes", command_changes, "list staged changes", NULL},
    {"diff", command_changes, "print a staged change as a patch", NULL},
    {"commit", command_changes, "put a pending change into its workdir", NULL},
    {"discard", command_changes, "throw a pending change away", NULL},
    {"undo", command_changes, "put back what a committed change replaced", NULL},
    {"redo", command_changes, "take an undo back", NULL},
};

static int exec_helper(const char *name, char **argv)
{
    char self[PATH_MAX], helper[PATH_MAX];
    struct error err;
    if (helper_self(self, &err) < 0 || helper_find(helper, name, &err) < 0)
        return cli_fail(&err);
    /* An installed helper is not beside this executable, so it gets our path as its argv[0]. */
    argv[0] = self;
    if (strcmp(argv[1], "serve") == 0)
        setenv("GLIBC_TUNABLES", HELPER_SERVICE_TUNABLES, false);
    execv(helper, argv);
    error_format(&err, errno, "run %s", helper);
    error_append(&err, "install tooljail again");
    return cli_fail(&err);
}

static void print_usage(FILE *out)
{
    fputs("usage: tooljail COMMAND [OPTIONS]\n\n", out);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command takes --help. The manual is tooljail(1).\n", out);
}

static const char *advice_for(const char *word, struct arena *arena)
{
    struct string_list names = {0};
    for (size_t i = 0; i < COUNT(commands); i++)
        LIST_ADD(arena, &names, commands[i].name);
    const char *nearest = spelling_nearest(word, &names);
    if (word[0] == '-')
        return "options go after the command, as in: tooljail run --json -- make";
    if (strcmp(word, "flow") == 0)
        return "tooljail-flow is a program of its own";
    return nearest ? arena_printf(arena, "did you mean '%s'?", nearest)
                   : "to jail a program, put tooljail run -- before it";
}

int main(int argc, char **argv)
{
    if (!cli_init_process())
        return STATUS_REFUSED;
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_REFUSED;
    }
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (strcmp(argv[1], commands[i].name) != 0)
            continue;
        if (commands[i].helper)
            return exec_helper(commands[i].helper, argv);
        return commands[i].run(argv + 1);
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
    } else if (!strcmp(argv[1], "--version")) {
        puts("tooljail " TOOLJAIL_VERSION);
    } else {
        AUTO_ARENA struct arena arena = {0};
        cli_print("unknown command '%s'; see tooljail --help; %s", argv[1], advice_for(argv[1], &arena));
        return STATUS_REFUSED;
    }
    return 0;
}
