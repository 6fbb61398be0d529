/* A staged workdir: an overlay, whose upper layer takes every write. Runs in init. */
#pragma once

#include "plan/plan.h"

#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"

/* The detached overlay for MOUNT, with its layers in the directory LAYERS. */
int overlay_create(const struct mount *mount, const char *layers, struct error *err);
/*
 * Without privilege, overlayfs will not rename a directory that has a lower layer. This answers one request
 * on SERVICE, a path beneath the overlay at WORKDIR, by making that directory anew in the upper layer.
 * Returns -1 when there will be no more.
 */
int overlay_serve(int service, int root, const char *workdir);
/* From the supervisor: asks for that, and waits. */
void overlay_ask(int service, const char *path);
