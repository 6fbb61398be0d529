/* A staged workdir: an overlay, whose upper layer takes every write. Runs in init. */
#pragma once

#include "plan/plan.h"

#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"

/* The detached overlay for MOUNT, with its layers in the directory LAYERS. */
int overlay_create(const struct mount *mount, const char *layers, struct error *err);
