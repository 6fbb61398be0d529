/*
 * Keeps the tripwire's directories in step with the tool's. overlayfs asks about the names in a directory
 * only if the lower layer has that too; but it renames only one that the layer lacks, and leaves a whiteout,
 * which ends all asking, where it removes one that the layer has. Call these with the observer's lock held.
 */
#pragma once

#include "sandbox/monitor/tripwire.h"

/* Whether overlayfs has DIRECTORY in both layers. One that is in use stays as it was found. */
bool mirror_is_in_force(int directory);
/* Makes a mirrored directory at PATH, which has just given LOWER_LAYER_MISS, in PARENT. Sets errno. */
int mirror_make_directory(struct tripwire *tripwire, int parent, const char *path, mode_t mode);
/* For a directory that is about to be removed or renamed. */
void mirror_release(struct tripwire *tripwire, const char *path, bool is_empty);
/*
 * A name that got a plain ENOENT is heard again, if it would now be news, and a directory that has come there
 * is mirrored, if a hidden path leads through it. Unless IS_THOROUGH, that holds only for the first few
 * names. TRIPWIRE may be NULL.
 */
void mirror_catch_up(struct tripwire *tripwire, const struct classifier *files, bool is_thorough);
