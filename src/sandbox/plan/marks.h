/*
 * What calls remember of a workdir, in small files of the state directory, which no jail can reach. To lose
 * one only makes a later call slower or stricter, so nothing here fails. One that is long unused is removed.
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
/* For one who has written some. */
void marks_prune(const struct marks *marks);
