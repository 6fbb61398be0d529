/* The command layer: the only one that prints, or chooses an exit status. */
#pragma once

#include "policy/policy.h"

/* ARGV[0] is the command's name. Each returns the exit status. */
int command_run(int argc, char **argv);
int command_service(int argc, char **argv);
int command_call(int argc, char **argv);
int command_mcp(int argc, char **argv);
int command_test(int argc, char **argv);
int command_check(int argc, char **argv);
int command_learn(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_changes(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_commit(int argc, char **argv);
int command_discard(int argc, char **argv);
int command_undo(int argc, char **argv);

/* Undoes what a parent can leave behind. */
bool cli_settle_process(void);
/* One line on stderr, after "tooljail: ", with control characters escaped. */
PRINTF(1) void cli_say(const char *format, ...);
/* Says ERR, and returns 125. */
int cli_fail(const struct error *err);
/* Fills `home` and `cwd`. */
int cli_policy_request(struct policy_request *request, struct arena *arena, struct error *err);
