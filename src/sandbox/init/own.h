/* Makes what the jail's own directories start with: links, generated files and mount points. Sets errno. */
#pragma once

#include "sandbox/init/spec.h"

/* Whether its files are the jail's own, and not the host's. */
bool own_is_directory(const struct mount_spec *mount);
/* Makes such a directory in OWN, under its `scratch_name`. */
int own_make_directory(int own, const struct mount_spec *mount);
/* Makes the entry of MOUNT beneath the jail's ROOT. What a kept home has there already stays. */
int own_make_entry(int root, const struct mount_spec *mount);
/*
 * Makes every such directory in OWN, with its entries, before any is mounted. What is made through an overlay
 * would shut its lower layer out. It clears `make_point` where it has made the entry.
 */
int own_make_all(int own, struct jail_spec *spec, struct error *err);
