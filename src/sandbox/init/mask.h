/* Mounts the plan's covers and pins, and puts back those that the host knocks off. Runs in init. */
#pragma once

#include "sandbox/init/root.h"

int mask_all(const struct root *root, const struct plan *plan, struct error *err);
/*
 * A cover drops off when the host replaces or removes the file beneath it. Returns how many covered paths
 * are absent for now, and so need looking at again; or -1 where one cannot be covered.
 */
int mask_repair(const struct root *root, const struct plan *plan, struct error *err);
/* Covers a file that the host has made during the call, unless it has gone again. */
int mask_late(const struct root *root, int point, bool hides, struct error *err);
