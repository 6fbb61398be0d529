/* Mount trees held by descriptor, so that no path is looked up twice. All set errno. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

enum {
    TREE_READ_ONLY = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV /* as ATTRIBUTES */
};

/*
 * A new, detached file system of TYPE. Never setuid. OPTIONS are names and values in turn, then NULL; a
 * flag's value is NULL.
 */
int tree_create(const char *type, const char *const *options, unsigned attributes);
/* A detached copy of PATH, under DIR, and of the mounts beneath it, all with ATTRIBUTES added. Never setuid.
 */
int tree_clone(int dir, const char *path, uint64_t attributes);
/* The same without the mounts beneath DIR, unless one is the host's, which the kernel has locked in place. */
int tree_clone_top(int dir, uint64_t attributes);
/* Mounts TREE on what the descriptor POINT names. */
int tree_attach(int tree, int point);
/* Makes one mount read-only, but not those beneath it. */
int tree_make_read_only(int tree);
