/* Replaces texts by others of the same length, in a string or a stream, so that no framing changes. */
#pragma once

#include <event2/buffer.h>
#include <stdbool.h>

#include "lib/base/memory.h"

struct replacer_pair {
    const char *from, *to;
    size_t length;
    const char *label;
};

/* A zeroed replacer changes nothing. */
struct replacer {
    struct replacer_pair *items; /* longest first, since one text may hold another */
    size_t count;
    const char *found; /* the label of a pair that has matched, or NULL */
    char *held;        /* the end of the stream so far, where it may be the start of a match */
    size_t held_length;
};

/* The texts must last as long as REPLACER. Not once a stream has begun. */
void replacer_add(struct replacer *replacer, struct arena *arena, struct replacer_pair pair);
void replacer_bytes(struct replacer *replacer, char *bytes, size_t length);
const char *replacer_text(struct replacer *replacer, struct arena *arena, const char *text);
/* Changes the next part of a stream in place. Unless it is the LAST, its end may be kept for the next. */
void replacer_stream(struct replacer *replacer, struct evbuffer *part, bool last);
