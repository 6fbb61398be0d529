/* Overlays, whose upper layer takes every write: a staged workdir, and `filesystem.overlay`. */
#pragma once

#include "sandbox/init/spec.h"

/* The detached overlay for MOUNT, with its layers in the directory LAYERS. */
int overlay_create(const struct mount_spec *mount, const char *layers, struct error *err);
/* The same for an INIT_MOUNT_OVERLAY, whose layers it makes in the empty directory LAYERS. Sets errno. */
int overlay_create_private(const struct mount_spec *mount, int layers);
/* Over LOWER, with the directories UPPER_NAME and OVERLAY_WORK of LAYERS. XINO may be NULL. Sets errno. */
int overlay_mount(int lower, int layers, const char *upper_name, const char *xino);
