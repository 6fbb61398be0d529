/* An exact replacement in a file's bytes, in memory. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

struct byte_span {
    const char *data;
    size_t length;
};

struct replacement {
    struct byte_span old, new; /* `old` is not empty */
    bool all;                  /* or `old` must be there just once */
};

/*
 * Fills OUT with FILE as replaced, and *COUNT with the number of places. If `old` has no CR, a bare LF in
 * either text stands for CR LF in a file that has only those, and in any other where nothing else matches.
 */
int replace_bytes(struct buffer *out, size_t *count, struct byte_span file,
                  const struct replacement *replacement, struct error *err);
