/* tooljail: picks the command. */
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "lib/cmdline/cli.h"
#include "lib/policy/spelling.h"
#include "lib/result/result.h"
#include "programs/tooljail/commands.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "run one command in a fresh jail"},
    {"serve", command_service, "run the calls that come over a Unix socket"},
    {"log", command_service, "list the calls that the service has run"},
    {"call", command_call, "run one command through the service"},
    {"mcp", command_mcp, "serve jailed tools over MCP, on stdin and stdout"},
    {"test", command_test, "run adversarial tests of the jail, or of your tools"},
    {"check", command_check, "validate a policy, and print the effective one"},
    {"learn", command_learn, "draft a policy from what a command is refused"},
    {"doctor", command_doctor, "say what this host can enforce, and how to fix the rest"},
    {"changes", command_changes, "list staged changes"},
    {"diff", command_changes, "print a staged change as a patch"},
    {"commit", command_changes, "put a pending change into its workdir"},
    {"discard", command_changes, "throw a pending change away"},
    {"undo", command_changes, "put back what a committed change replaced"},
    {"redo", command_changes, "take an undo back"},
};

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
    if (!cli_settle_process())
        return STATUS_REFUSED;
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_REFUSED;
    }
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argv + 1);
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
    } else if (!strcmp(argv[1], "--version")) {
        puts("tooljail " TOOLJAIL_VERSION);
    } else {
        AUTO_ARENA struct arena arena = {0};
        cli_say("unknown command '%s'; see tooljail --help; %s", argv[1], advice_for(argv[1], &arena));
        return STATUS_REFUSED;
    }
    return 0;
}
