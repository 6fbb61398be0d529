/* Reverts what a patch cannot hold. REST is the list of `tooljail diff --rest`, or anything else for none.
 * A tool wrote the tree beneath the directory ROOT, so no symbolic link is followed.
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Before the patch is reversed: removes the new side. Fails if one of git's files has changed since. */
int rewind_rest_remove(int root, const json_t *rest, struct error *err);
/* After that: puts back the old side. */
int rewind_rest_restore(int root, const json_t *rest, struct error *err);
