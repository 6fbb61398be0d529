/* Parses git's index (gitformat-index(5)), and changes its skip-worktree bits. Touches no file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

typedef void git_index_visitor(void *owner, const char *name, mode_t mode, const uint8_t *hash);

/* Calls VISIT for each entry of the index IN. False if git might find one that VISIT was not given. */
bool git_index_each(const struct buffer *in, size_t hash_size, git_index_visitor *visit, void *owner);

/* Whether the entry NAME should have the bit. IS_SET: it has it in the input. */
typedef bool git_index_choice(void *owner, const char *name, bool is_set);

/*
 * Appends to OUT the index IN with the bits that CHOOSE wants. HASH_SIZE is 20 or 32. False, with OUT of no
 * use, if no bit has changed or IN is not understood, as a split index is not.
 */
bool git_index_rewrite(struct buffer *out, const struct buffer *in, size_t hash_size,
                       git_index_choice *choose, void *owner);

/*
 * Puts in OUT, of 65 bytes, a digest of the index IN without its cached stat data. False if it is malformed.
 */
bool git_index_digest(char *out, const struct buffer *in, size_t hash_size);
