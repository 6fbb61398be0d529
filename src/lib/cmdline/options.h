/* Command-line options from a table, which also gives --help. */
#pragma once

#include "lib/policy/policy.h"

struct option_row {
    const char *name;  /* with its dashes */
    char letter;       /* or 0 */
    const char *value; /* what the help calls its value, or NULL if it takes none */
    enum {
        OPTION_SWITCH,   /* sets a bool */
        OPTION_TEXT,     /* sets a string; the last one counts */
        OPTION_OPTIONAL, /* the same, to "" if no value follows; for a command with no operands */
        OPTION_LIST,     /* adds to a struct string_list */
        OPTION_OVERRIDE, /* adds to a struct override_list, for the policy key `key` */
        OPTION_HELP,
    } kind;
    size_t offset; /* of that field in OPTIONS_STRUCT */
    const char *key;
    const char *help; /* or NULL, to leave it out of --help */
};

/* A row's kind and offset. The file defines OPTIONS_STRUCT as the type that its options are stored in. */
#define FIELD(kind, field) kind, offsetof(OPTIONS_STRUCT, field), NULL
/* The same for a row that overrides KEY, where that type has a `struct policy_request policy`. */
#define OVERRIDE(key) OPTION_OVERRIDE, offsetof(OPTIONS_STRUCT, policy.overrides), key
/* Ends every table. */
/* clang-format off */
#define HELP_ROW {"--help", 'h', NULL, OPTION_HELP, 0, NULL, "print this"}, {.name = NULL}
/* clang-format on */

/* What a command takes, and what its --help prints. */
struct command_syntax {
    const char *program;
    const char *usage; /* starts with the command's name */
    const char *about;
    const struct option_row *rows;
};

enum {
    OPTIONS_HELP_PRINTED = 1
};

/*
 * Reads the options after ARGV[0], up to "--" or the first operand, and sets *OPERANDS to what follows; with
 * a NULL OPERANDS, nothing may follow. It reads on after a bad option, so that a --json or --help further on
 * still counts, and reports the first. Returns 0, -1 or OPTIONS_HELP_PRINTED.
 */
int options_parse(void *settings, const struct command_syntax *syntax, char **argv, char ***operands,
                  struct arena *arena, struct error *err);
