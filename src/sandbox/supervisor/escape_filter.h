/*
 * Takes out of one stream of a tool's output what must not reach a terminal. Pure.
 *
 * It gives out only whole characters and whole, allowed sequences. So between two of its outputs a terminal
 * is in the middle of nothing, and what is written there next, by anyone, means what it says.
 */
#pragma once

#include <stdint.h>

#include "sandbox/supervisor/escape_rules.h"

enum {
    ESCAPE_LIMIT = 4096, /* bytes of one sequence */
    ESCAPE_SAMPLE_SIZE = 24
};

enum escape_phase {
    ESCAPE_IN_TEXT,
    ESCAPE_IN_SEQUENCE,
    ESCAPE_IN_STRING,
    ESCAPE_AT_STRING_END /* after an ESC in a string */
};

/* What was taken out. */
struct escape_losses {
    uint64_t clipboard, others;
    char sample[ESCAPE_SAMPLE_SIZE]; /* the start of the first of the others */
};

/* A zeroed one is at the start of a stream. */
struct escape_filter {
    struct terminal_state terminal;
    struct escape_losses losses;
    bool mid_line;

    enum escape_phase phase;
    char sequence[ESCAPE_LIMIT];
    size_t length;
    bool spoiled;               /* the sequence is too long, or holds what terminals read differently */
    unsigned char character[4]; /* the start of one, in UTF-8 */
    size_t character_length;
    bool after_c1_command;
};

/* Appends to OUT what may be shown of the next BYTES. */
void escape_filter_add(struct escape_filter *filter, struct buffer *out, const char *bytes, size_t length);
/* The stream has ended. Appends the last of it, and what undoes the changes that it has left. */
void escape_filter_end(struct escape_filter *filter, struct buffer *out);
