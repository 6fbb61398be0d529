/* Builds the jail's root from its mounts, and pivots into it. */
#pragma once

#include "sandbox/init/spec.h"

struct root {
    int tree;            /* the jail's / */
    int scratch;         /* the tmpfs that holds all scratch space */
    bool has_other_pins; /* they are on PRIVATE_OTHER_PINS */
    int private_dir;     /* a directory that the tool cannot enter: mode 0, and read-only. It holds: */
};

#define PRIVATE_FILE "file"                  /* an empty file of mode 0 */
#define PRIVATE_DIRECTORY "directory"        /* an empty directory of mode 0 */
#define PRIVATE_PINS "pins"                  /* the mount point for the pins */
#define PRIVATE_OTHER_PINS PRIVATE_ROOT_COPY /* the same, for every second set that a session has */
#define PRIVATE_ROOT_COPY "twin"             /* the mount point for a copy of the root */

/* The host's paths still lead to the host afterwards. */
int root_build(struct root *out, const struct jail_spec *spec, struct error *err);
/* Makes the skeleton read-only, pivots into it and detaches the host's tree. */
int root_enter(const struct root *root, const struct jail_spec *spec, struct error *err);
