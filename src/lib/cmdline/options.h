/* Command-line options from a table, which also gives --help. */
#pragma once

#include <stdio.h>

#include "lib/policy/policy.h"

struct option_row {
    const char *name;  /* with its dashes */
    char letter;       /* or 0 */
    const char *value; /* what the help calls its value, or NULL if it takes none */
    enum {
        OPTION_SWITCH,   /* sets a bool */
        OPTION_TEXT,     /* sets a string; the last one counts */
        OPTION_LIST,     /* adds to a struct string_list */
        OPTION_OVERRIDE, /* adds to a struct override_list, for the policy key `key` */
    } kind;
    size_t offset; /* of that field in OPTIONS_STRUCT */
    const char *key;
    const char *help; /* or NULL, to leave it out of --help */
};

/* A row's kind and offset. The file defines OPTIONS_STRUCT as the type that its options are stored in. */
#define FIELD(kind, field) kind, offsetof(OPTIONS_STRUCT, field), NULL
/* The same for a row that overrides KEY, where that type has a `struct policy_request policy`. */
#define OVERRIDE(key) OPTION_OVERRIDE, offsetof(OPTIONS_STRUCT, policy.overrides), key

/*
 * Reads options up to "--" or the first operand, and sets *OPERANDS to what follows. ROWS end with a NULL
 * name. It reads on after a bad option, so that a --json further on still counts, and reports the first.
 */
int options_parse(void *settings, const struct option_row *rows, char **argv, char ***operands,
                  struct arena *arena, struct error *err);
void options_print(FILE *out, const struct option_row *rows);
