/* The commands of tooljail-flow, and what they share. Only this layer prints, or chooses an exit status. */
#pragma once

#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "programs/flow/ledger_run.h"

/* A row for an OPTIONS_STRUCT that has `const char *ledger`. */
/* clang-format off */
#define LEDGER_ROW {"--ledger", 0, "FILE", FIELD(OPTION_TEXT, ledger), "the ledger (default: $XDG_STATE_HOME/tooljail/flow/ledger.db)"}
/* clang-format on */

/* ARGV[0] is the command's name. Returns the exit status. */
int flow_inside(char **argv);

/* As options_parse. If MIXED, options may also follow operands, up to "--". */
int command_parse(void *settings, const struct command_syntax *syntax, char **argv, bool mixed,
                  struct string_list *operands, struct arena *arena, struct error *err);
/* The absolute path of the ledger. GIVEN is the value of --ledger, or NULL. NULL on failure. */
const char *command_ledger_path(const char *given, struct arena *arena, struct error *err);
/* Opens that ledger. */
int command_open_ledger(struct ledger *out, const char *given, enum ledger_access access, struct arena *arena,
                        struct error *err);
