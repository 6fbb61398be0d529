/*
 * Marks: small files in the state directory, which no jail can reach, in which calls record facts about a
 * workdir. Losing one only makes a later call slower or stricter, so nothing here fails.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

struct marks {
    const char *state, *workdir;
};

/* Whether a call in this workdir has left the mark KEY. */
bool marks_has(const struct marks *marks, const char *key);
/* Appends its bytes to OUT, which stays empty if there is none. */
void marks_read(struct buffer *out, const struct marks *marks, const char *key);
/* A reader gets all of the old bytes, or all of the new. */
void marks_write(const struct marks *marks, const char *key, const void *bytes, size_t length);
/* Removes the marks that are long unused. Call it after writing some. */
void marks_prune(const struct marks *marks);
