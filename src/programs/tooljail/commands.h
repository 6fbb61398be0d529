/* The commands of tooljail. */
#pragma once

/* ARGV[0] is the command's name. Each returns the exit status. */
int command_run(char **argv);
int command_session(char **argv);
int command_call(char **argv);
int command_check(char **argv);
int command_learn(char **argv);
int command_doctor(char **argv);
int command_changes(char **argv); /* also diff, commit, discard, undo and redo */
