/*
 * Bounded copies of files that a running tool may be changing, with their modes and times. No link is
 * followed, and special files are left out. A copy is never setuid or setgid, and its owner can read it.
 */
#pragma once

#include "sandbox/staging/files.h"

enum {
    COPY_MAX_FILES = 20000,
    COPY_MAX_BYTES = 256 << 20
};

/* The bounds are for all that one copier copies. A zeroed one fails with EXDEV at an inner mount. */
struct copier {
    uint64_t files, bytes;
    /* Optional. If it returns true for a mount, the copy gets an empty file or directory in its place. */
    bool (*skips_mount)(const void *owner, const char *path);
    const void *owner;
};

/* The type and permissions that the copy of a file of MODE has. */
mode_t copy_mode(mode_t mode);
/* Gives the open COPY that mode, and the times of its ORIGINAL. Sets errno. */
int copy_mode_and_times(int copy, const struct stat *original);
/* Copies NAME in FROM to the new TO_NAME in TO. PATH is the source's, for `skips_mount`. Sets errno. */
int copy_tree(struct copier *copier, int from, const char *name, int to, const char *to_name,
              const char *path);
/*
 * Makes PATH beneath TO a copy of SOURCE beneath FROM, or removes it if SOURCE is NULL. Directories on the
 * way are made, with the modes that they have beneath MODES, if they are there.
 */
int copy_replace(struct copier *copier, int from, const char *source, int to, const char *path, int modes,
                 struct error *err);
/* Only makes the directories on the way. Returns PATH's parent. Sets errno. */
int copy_make_parents(int root, const char *path, int modes);
