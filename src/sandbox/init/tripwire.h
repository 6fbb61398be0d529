/*
 * Puts the tripwire's file system beneath the jail's own directories; see monitor/tripwire.h. No wall rests
 * on it: it has only empty directories, and an empty file. Both set errno.
 */
#pragma once

/* Returns the file system, detached. It answers nothing until the supervisor serves *DEVICE. */
int tripwire_create(int *device);
/* Returns an overlay, detached, of INIT_OWN_DIRECTORY in SCRATCH over LAYER. Both are attached. */
int tripwire_overlay(int layer, int scratch);
