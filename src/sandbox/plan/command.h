/*
 * Parses the command, roughly as a shell would, for what no system call shows: the programs that it runs and
 * the variables that it uses. It is a heuristic, so no wall depends on it.
 */
#pragma once

#include "sandbox/plan/plan.h"

/* Set the first three, and then read. */
struct command {
    struct arena *arena;
    const char *directory;   /* where it starts */
    const struct plan *plan; /* or NULL: a script is read only if that jail could read it */

    struct string_list texts;         /* its arguments, and the scripts in the workdir that it runs */
    struct string_list programs;      /* the names that start its simple commands */
    struct string_list program_words; /* the same, as they are written */
    size_t argument_count;            /* of the texts */
    bool has_jobs;                    /* it starts background jobs, or uses $$ */
};

/* Here and below, ARGV may be NULL. */
void command_read(struct command *command, char *const *argv);
/* Whether WORD, which is not empty, stands alone in one of the arguments. */
bool command_has_word(char *const *argv, const char *word);
/* Adds the text of the file NAME, if the tool could read it. */
void command_add_script(struct command *command, const char *name);
bool command_is_shell(const char *program);
bool command_is_interpreter(const char *program);
bool command_runs(const struct command *command, const char *program);
/* Whether it reads the variable NAME, as with $NAME or os.environ["NAME"], and does not set it. */
bool command_uses_variable(const struct command *command, const char *name);
/* A script runs on silently without a withheld variable or the host's name, so each use gets a notice. */
void command_explain_texts(const struct command *command, const struct plan *plan, struct notices *out);
/* Adds a notice for each program that reports on the jail where its user expects the host, as ps(1) does. */
void command_explain_namespaces(const struct command *command, char *const *argv, struct plan *plan);
