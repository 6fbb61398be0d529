/* The command layer: the only one that prints, or chooses an exit status. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"

/* ARGV[0] is the command's name. Each returns the exit status. */
int command_run(char **argv);
int command_service(char **argv);
int command_call(char **argv);
int command_mcp(char **argv);
int command_test(char **argv);
int command_check(char **argv);
int command_learn(char **argv);
int command_doctor(char **argv);
int command_changes(char **argv);
int command_diff(char **argv);
int command_commit(char **argv);
int command_discard(char **argv);
int command_undo(char **argv);
int command_redo(char **argv);

/* Undoes what a parent can leave behind. */
bool cli_settle_process(void);
/* One line on stderr, after "tooljail: ", with control characters escaped. */
PRINTF(1) void cli_say(const char *format, ...);
/* Says ERR, and returns 125. */
int cli_fail(const struct error *err);
/* Reads stdin to its end. A terminal gives nothing: it is for the questions. */
int cli_read_stdin(struct buffer *out, unsigned most_mib, struct error *err);
