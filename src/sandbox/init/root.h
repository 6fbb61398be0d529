/* Builds the jail's root from a plan, and moves into it. Runs in init, in the new namespaces. */
#pragma once

#include "sandbox/plan/plan.h"

struct root {
    int tree;    /* the jail's / */
    int scratch; /* the tmpfs that all scratch space is cut from */
    int closet;  /* a directory that the tool cannot enter: mode 0, and read-only. It holds: */
};

#define CLOSET_FILE "file"           /* an empty file of mode 0 */
#define CLOSET_DIRECTORY "directory" /* an empty directory of mode 0 */
#define CLOSET_PINS "pins"           /* a mount point */
#define CLOSET_TWIN "twin"           /* another */

/* The host's paths still lead to the host afterwards. LAYERS is for a staged workdir. */
int root_build(struct root *out, const struct plan *plan, const char *layers, struct error *err);
/* Makes the skeleton read-only, pivots into it and lets go of the host's tree. */
int root_enter(const struct root *root, const struct plan *plan, struct error *err);
