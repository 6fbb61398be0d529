/* The commands of tooljail-flow, and what they share. Only this layer prints, or chooses an exit status. */
#pragma once

#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "programs/flow/ledger_run.h"

/* Rows for a `struct settings` that has `const char *ledger` and `bool help`. */
/* clang-format off */
#define LEDGER_HELP "the ledger (default: $XDG_STATE_HOME/tooljail/flow/ledger.db)"
#define LEDGER_ROW {"--ledger", 0, "FILE", FIELD(OPTION_TEXT, ledger), LEDGER_HELP}
#define HELP_ROW {"--help", 'h', NULL, FIELD(OPTION_SWITCH, help), "print this"}
/* clang-format on */

/* ARGV[0] is the command's name. Returns the exit status. */
int flow_inside(char **argv);

/* As options_parse, but options may also follow operands. All that follows "--" is an operand. */
int command_parse(void *settings, const struct option_row *rows, char **argv, struct string_list *operands,
                  struct arena *arena, struct error *err);
/* Makes an error of options_parse point to the help of this program's command NAME. */
void command_advise(struct error *err, const char *name);
/* Prints "usage: tooljail-flow USAGE", ABOUT and the options. Returns 0. */
int command_help(const char *usage, const char *about, const struct option_row *rows);
/* The absolute path of the ledger. GIVEN is the value of --ledger, or NULL. NULL on failure. */
const char *command_ledger_path(const char *given, struct arena *arena, struct error *err);
/* Opens that ledger. */
int command_open_ledger(struct ledger *out, const char *given, enum ledger_access access, struct arena *arena,
                        struct error *err);
