/*
 * Removes from one stream of a tool's output what must not reach a terminal. Pure.
 *
 * It emits only whole characters and whole, allowed sequences. So between two of its outputs the terminal is
 * never inside a sequence, and the tool cannot change the meaning of what anyone writes there next.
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

/* How many sequences were removed. */
struct escape_removals {
    uint64_t clipboard, others;
    char sample[ESCAPE_SAMPLE_SIZE]; /* the start of the first of the others */
};

/* A zeroed one is at the start of a stream. */
struct escape_filter {
    struct terminal_state terminal;
    struct escape_removals removed;
    bool mid_line;

    enum escape_phase phase;
    char sequence[ESCAPE_LIMIT];
    size_t length;
    bool invalid;               /* the sequence is too long, or holds what terminals read differently */
    unsigned char character[4]; /* the start of one, in UTF-8 */
    size_t character_length;
    bool after_c1_osc;
};

/* Appends to OUT what may be shown of the next BYTES. */
void escape_filter_add(struct escape_filter *filter, struct buffer *out, const char *bytes, size_t length);
/* The stream has ended. Appends the last of it, and what undoes the changes that it has left. */
void escape_filter_end(struct escape_filter *filter, struct buffer *out);
