/* A run's texts on a terminal, escaped so that they can neither control it nor pass for our own lines. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "programs/flow/views/blocks.h"

/* As text_add_printable for the one line in TEXT, but keeps tabs and drops a final CR. */
void terminal_add_line(struct buffer *out, const char *text, size_t length);
/* Each line of the block is indented after a "|". Unless WHOLE, a long block is cut short. */
void terminal_add_block(struct buffer *out, const struct text_block *block, bool whole);
/* ALIGNMENT has an 'l' or an 'r' for each column, and HEADS a title. CELLS are row after row. */
void terminal_add_table(struct buffer *out, const char *alignment, const char *const *heads,
                        struct string_list cells);
