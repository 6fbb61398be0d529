/* tooljail-flow: picks the command. */
#include <string.h>

#include "config.h"
#include "lib/result/result.h"
#include "programs/flow/command.h"
#include "programs/flow/views/views.h"

/* ARGV[0] is the command's name. Each returns the exit status. */
static const struct flow_command {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
} commands[] = {
    {"run", flow_run, "run a program, and record its steps"},
    {"resume", flow_resume, "continue a run that was killed, failed or suspended"},
    {"approve", flow_decide, "say yes to what a run waits for"},
    {"reject", flow_decide, "say no to it"},
    {"replay", flow_replay, "repeat a run, with no model and no tool"},
    {"fork", flow_fork, "make a new run with one reply changed"},
    {"list", view_list, "list the runs"},
    {"show", view_show, "print a run, step by step"},
    {"report", view_report, "make an HTML page of a run"},
    {"diff", view_diff, "show where two runs part"},
    {"stats", view_stats, "compare groups of runs"},
    {"verify", view_verify, "check the ledger's chain of hashes"},
    {"ask", flow_inside, "in a run: wait for a person's answer"},
    {"sleep", flow_inside, "in a run: sleep, across crashes"},
    {"step", flow_inside, "in a run: record a value"},
    {"child", flow_inside, "in a run: hand work to a child run"},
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
    if (!cli_settle_process())
        return STATUS_REFUSED;
    if (argc < 2)
        return list_commands(stderr, STATUS_REFUSED);
    for (const struct flow_command *command = commands; command->name; command++)
        if (strcmp(argv[1], command->name) == 0)
            return command->run(argv + 1);
    if (strcmp(argv[1], "--version") == 0)
        return puts("tooljail-flow " TOOLJAIL_VERSION) < 0 ? STATUS_REFUSED : 0;
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return list_commands(stdout, 0);
    cli_say("unknown command '%s'; see tooljail-flow --help", argv[1]);
    return STATUS_REFUSED;
}
