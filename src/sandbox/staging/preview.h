/* A workdir as it would be with one side of a change in place, read from the workdir and the slots. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/staging/store.h"

struct preview {
    int workdir;
    const struct stage *stage; /* NULL for the workdir as it is */
    enum side side;
};

/* As files_open. */
int preview_open(const struct preview *preview, const char *path, int flags);
bool preview_has(const struct preview *preview, const char *path);
/* Appends the regular file PATH, unless it is larger than LIMIT. */
bool preview_read(struct buffer *out, const struct preview *preview, const char *path, size_t limit);
/* Adds the paths of what is in the directory PATH, and perhaps of some that would be gone. */
void preview_list(struct string_list *out, struct arena *arena, const struct preview *preview,
                  const char *path);
