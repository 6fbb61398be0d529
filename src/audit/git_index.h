/* Sets and clears the skip-worktree bit in git's index, as gitformat-index(5) lays it out. Touches no file.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Whether the entry NAME is to have the bit, which it now has if IS_SET. */
typedef bool git_index_choice(void *owner, const char *name, bool is_set);

/*
 * Appends to OUT the index IN with the bits that CHOOSE wants. HASH_SIZE is 20 or 32. False, with OUT of no
 * use, if no bit has changed or IN is not understood, as a split index is not.
 */
bool git_index_rewrite(struct buffer *out, const struct buffer *in, size_t hash_size,
                       git_index_choice *choose, void *owner);
