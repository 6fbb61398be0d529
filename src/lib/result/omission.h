/* What a patch leaves out. `tooljail diff` notes each omission in a line at the top of the patch. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"

/* Each is one bit of a set. */
enum omission {
    OMISSION_NONE = 0,
    OMISSION_GIT_FILE = 1 << 0,
    OMISSION_DIRECTORY = 1 << 1,
    OMISSION_MODE = 1 << 2,
    OMISSION_WORLD_WRITABLE = 1 << 3,
    OMISSION_SPECIAL_FILE = 1 << 4,
    OMISSION_TOO_LARGE = 1 << 5,
    OMISSION_OVER_TOTAL = 1 << 6,
    OMISSION_TOO_MANY_LINES = 1 << 7,
    OMISSION_SUPERSEDED = 1 << 8,
    OMISSION_CONFLICT = 1 << 9,
    OMISSION_WHOLE_PATCH = 1 << 10,
    OMISSION_UNKNOWN = 1 << 11, /* a note of a later version */
    /* Those that `tooljail diff --rest` makes up for. */
    OMISSIONS_IN_REST = OMISSION_GIT_FILE | OMISSION_DIRECTORY | OMISSION_MODE | OMISSION_WORLD_WRITABLE
};

/* Appends a note. QUOTED_NAME has no newline. MODE is shown only for OMISSION_MODE. */
void omission_add_note(struct buffer *out, enum omission omission, mode_t mode, const char *quoted_name);
/* The set of omissions that are noted at the top of PATCH. */
unsigned omission_read_notes(const char *patch);
