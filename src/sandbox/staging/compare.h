/* Compares a tree with the workdir by type, mode and contents, not times. A placeholder counts as absent. */
#pragma once

#include "sandbox/staging/store.h"

/* Whether PATH beneath WORKDIR is the same as SOURCE beneath ROOT, or is absent if SOURCE is NULL. */
bool compare_is_same(int workdir, const char *path, int root, const char *source);
/* Adds to the record of STAGE the smallest swaps that turn PATH beneath WORKDIR into PATH beneath LAYER. */
int compare_add_swaps(struct stage *stage, int workdir, int layer, const char *path, struct error *err);
