/* Builds the jail's root from its mounts, and pivots into it. */
#pragma once

#include "sandbox/init/spec.h"

struct root {
    int tree;       /* the jail's / */
    int scratch;    /* the tmpfs that holds all scratch space */
    int own;        /* INIT_OWN_DIRECTORY of that, as the jail is to see it */
    bool is_filled; /* by own_make_all; `tree` is then a part of `own` too */
    bool has_tripwire;
    bool has_other_pins; /* they are on PRIVATE_OTHER_PINS */
    int private_dir;     /* a directory that the tool cannot enter: mode 0, and read-only. It holds: */
};

#define PRIVATE_FILE INIT_EMPTY_FILE
#define PRIVATE_DIRECTORY INIT_EMPTY_DIRECTORY
#define PRIVATE_SCRATCH "scratch"
#define PRIVATE_PINS "pins"                  /* the mount point for the pins */
#define PRIVATE_OTHER_PINS PRIVATE_ROOT_COPY /* the same, for every second set that a session has */
#define PRIVATE_ROOT_COPY "twin"             /* the mount point for a copy of the root */

/* Mounts an empty root, and scratch space. Up to root_enter, the host's paths still lead to the host. */
int root_begin(struct root *out, const struct jail_spec *spec, struct error *err);
/* Optional, and next. It replaces the root, and sets `has_tripwire` unless overlayfs refuses LAYER. */
int root_stack_on(struct root *root, struct jail_spec *spec, int layer, struct error *err);
int root_mount_all(const struct root *root, const struct jail_spec *spec, struct error *err);
/* Makes the skeleton read-only, pivots into it and detaches the host's tree. */
int root_enter(const struct root *root, const struct jail_spec *spec, struct error *err);
