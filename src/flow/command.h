/* The commands of tooljail-flow, and what they share. Only this layer prints, or chooses an exit status. */
#pragma once

#include "cli/cli.h"
#include "cli/options.h"
#include "flow/ledger_run.h"

/* Rows for a `struct settings` that has `const char *ledger` and `bool help`. */
/* clang-format off */
#define LEDGER_ROW {"--ledger", 0, "FILE", FIELD(OPTION_TEXT, ledger), "the ledger (default: $XDG_STATE_HOME/tooljail/flow/ledger.db)"}
#define HELP_ROW {"--help", 'h', NULL, FIELD(OPTION_SWITCH, help), "print this"}
/* clang-format on */

/* As options_parse, but options may also follow operands. All that follows "--" is an operand. */
int command_parse(void *settings, const struct option_row *rows, char **argv, struct string_list *operands,
                  struct arena *arena, struct error *err);
/* Prints "usage: tooljail-flow USAGE", ABOUT and the options. Returns 0. */
int command_help(const char *usage, const char *about, const struct option_row *rows);
/* The absolute path of the ledger. GIVEN is the value of --ledger, or NULL. NULL on failure. */
const char *command_ledger_path(const char *given, struct arena *arena, struct error *err);
/* Opens that ledger. */
int command_open_ledger(struct ledger *out, const char *given, enum ledger_access access, struct arena *arena,
                        struct error *err);
