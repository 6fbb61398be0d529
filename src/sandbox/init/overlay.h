/* Overlays, whose upper layer takes every write: a staged workdir, and `filesystem.overlay`. Runs in init. */
#pragma once

#include "sandbox/plan/plan.h"

#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"

/* The detached overlay for MOUNT, with its layers in the directory LAYERS. */
int overlay_create(const struct mount *mount, const char *layers, struct error *err);
/* The same for a MOUNT_OVERLAY, whose layers it makes in the empty directory LAYERS. Sets errno. */
int overlay_create_private(const struct mount *mount, int layers);
