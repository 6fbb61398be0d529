/* The commands of tooljail. */
#pragma once

/* ARGV[0] is the command's name. Each returns the exit status. */
int command_run(char **argv);
int command_call(char **argv);
int command_check(char **argv);
int command_learn(char **argv);
int command_doctor(char **argv);
int command_changes(char **argv);
int command_diff(char **argv);
int command_commit(char **argv);
int command_discard(char **argv);
int command_undo(char **argv);
int command_redo(char **argv);
