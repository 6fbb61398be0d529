/* The commands that only read the ledger, and what they share. */
#pragma once

#include "programs/flow/command.h"

/* clang-format off */
#define JSON_ROW {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON"}
#define LAST_ROWS LEDGER_ROW, HELP_ROW
/* clang-format on */

/* The options of them all. Each command's rows say which it takes. */
struct view_options {
    const char *ledger, *step, *output, *by, *head;
    bool json, full;
};
#define OPTIONS_STRUCT struct view_options

/* What a command works with. */
struct view {
    struct arena arena;
    struct view_options settings;
    struct ledger ledger;
    struct ledger_run runs[2]; /* those that the operands name */
    struct buffer out;
};

struct view_command {
    const char *usage, *about;
    const struct option_row *rows;
    size_t run_count;
    /* Returns the exit status, or -1. */
    int (*render)(struct view *view, struct error *err);
};

extern const struct view_command view_list, view_show, view_report, view_diff, view_stats, view_verify;

/* Parses ARGV, opens the ledger, loads the runs, and prints the `out` that COMMAND renders. */
int view_main(const struct view_command *command, char **argv);
