/* One file's part of a patch, in git's format. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

/* A file's contents, or a symbolic link's target. */
struct file_version {
    mode_t mode; /* 0: there is none */
    struct buffer bytes;
};

struct patch_size {
    size_t added, removed; /* lines */
    bool binary;
};

/* PATH is relative. Adds nothing if git would see no difference. Needs git_libgit2_init. */
int patch_add(struct buffer *out, struct patch_size *size, const char *path,
              const struct file_version versions[2], struct error *err);
/* PREFIX and PATH as one name, quoted as git does, so in printable ASCII. */
void patch_add_name(struct buffer *out, const char *prefix, const char *path);
/* PATCH with colours, and with the control characters of its contents escaped. */
void patch_add_for_terminal(struct buffer *out, const struct buffer *patch);
