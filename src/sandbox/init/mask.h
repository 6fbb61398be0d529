/* Mounts the masks and pins, and mounts again those that a change on the host has detached. */
#pragma once

#include "sandbox/init/root.h"

int mask_all(const struct root *root, const struct jail_spec *spec, struct error *err);
/*
 * A mask drops off when the host replaces or removes the file beneath it. Returns how many masked paths
 * are absent for now, and so need checking again; or -1 where one cannot be masked.
 */
int mask_repair(const struct root *root, const struct jail_spec *spec, struct error *err);
/* Mounts each of MASKS, also where there is a mount already. */
int mask_each(const struct root *root, const struct mask_specs *masks, struct error *err);
/* Detaches the uppermost mount at PATH beneath TOP. Returns whether there was one. */
bool mask_remove(int top, const char *path);
void mask_remove_pins(const struct root *root);
/* Mounts PINS, and then removes the old ones. Those that have just vanished are taken out of PINS. */
int mask_replace_pins(struct root *root, struct mask_specs *pins, struct error *err);
/* Masks a file that the host has made during the call, unless it has gone again. */
int mask_late(const struct root *root, int point, bool hides, struct error *err);
