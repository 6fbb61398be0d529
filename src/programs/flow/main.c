/* tooljail-flow: picks the command. */
#include <string.h>

#include "config.h"
#include "lib/result/status.h"
#include "programs/flow/launch.h"
#include "programs/flow/views/views.h"

/* Each has one of the last three members. */
static const struct flow_command {
    const char *name, *summary;
    int (*run)(char **argv);
    const struct launch_command *launch;
    const struct view_command *view;
} commands[] = {
    {"run", "run a program, and record its steps", .launch = &flow_run},
    {"resume", "continue a run that was killed, failed or suspended", .launch = &flow_resume},
    {"approve", "say yes to what a run waits for", .launch = &flow_approve},
    {"reject", "say no to it", .launch = &flow_reject},
    {"replay", "repeat a run, with no model and no tool", .launch = &flow_replay},
    {"fork", "make a new run with one reply changed", .launch = &flow_fork},
    {"list", "list the runs", .view = &view_list},
    {"show", "print a run, step by step", .view = &view_show},
    {"report", "make an HTML page of a run", .view = &view_report},
    {"diff", "show where two runs part", .view = &view_diff},
    {"stats", "compare groups of runs", .view = &view_stats},
    {"verify", "check the ledger's chain of hashes", .view = &view_verify},
    {"ask", "in a run: wait for a person's answer", .run = flow_inside},
    {"sleep", "in a run: sleep, across crashes", .run = flow_inside},
    {"step", "in a run: record a value", .run = flow_inside},
    {"child", "in a run: hand work to a child run", .run = flow_inside},
    {.name = NULL},
};

static int list_commands(FILE *out, int status)
{
    fputs("usage: tooljail-flow COMMAND [OPTIONS]\n\n", out);
    for (const struct flow_command *command = commands; command->name; command++)
        fprintf(out, "  %-10s%s\n", command->name, command->summary);
    fputs("\nEach command takes --help. The manual is tooljail-flow(1).\n", out);
    return status;
}

int main(int argc, char **argv)
{
    if (!cli_init_process())
        return STATUS_REFUSED;
    if (argc < 2)
        return list_commands(stderr, STATUS_REFUSED);
    const struct flow_command *command = commands;
    while (command->name && strcmp(argv[1], command->name) != 0)
        command++;
    if (command->launch)
        return launch_main(command->launch, argv + 1);
    if (command->view)
        return view_main(command->view, argv + 1);
    if (command->run)
        return command->run(argv + 1);
    if (strcmp(argv[1], "--version") == 0)
        return puts("tooljail-flow " TOOLJAIL_VERSION) < 0 ? STATUS_REFUSED : 0;
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return list_commands(stdout, 0);
    cli_print("unknown command '%s'; see tooljail-flow --help", argv[1]);
    return STATUS_REFUSED;
}
