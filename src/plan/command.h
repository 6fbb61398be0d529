/*
 * Reads the command, roughly as a shell would, for what no system call shows: the programs that it runs and
 * the variables that it uses. It is a guess, so it only ever chooses notices.
 */
#pragma once

#include "plan/plan.h"

struct command {
    struct string_list texts;    /* its arguments, and the scripts in the workdir that it runs */
    struct string_list programs; /* the names that start its simple commands */
    bool has_jobs;               /* it starts processes of its own in the background, or names its own */
};

/* ARGV may be NULL. OUT is in the plan's arena. */
void command_read(struct command *out, struct plan *plan, char *const *argv);
bool command_runs(const struct command *command, const char *program);
/* Whether it reads the variable NAME, as with $NAME or os.environ["NAME"], and does not set it. */
bool command_uses_variable(const struct command *command, const char *name);
/* Adds a notice for each program that reports on the jail where its user expects the host, as ps(1) does. */
void command_explain_namespaces(const struct command *command, struct plan *plan);
