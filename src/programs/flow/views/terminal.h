/* A run's texts on a terminal, where they can neither act nor pass for a line of ours. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "programs/flow/views/passage.h"

/* Appends one line of TEXT, LENGTH bytes long, as text_add_printable does; but a tab stays, and a last CR
 * goes. */
void terminal_add_line(struct buffer *out, const char *text, size_t length);
/* Each line of the passage stands behind a bar. Unless WHOLE, a long passage is cut short. */
void terminal_add_passage(struct buffer *out, const struct passage *passage, bool whole);
/* CELLS are row after row. ALIGNMENT has an 'l' or an 'r' for each column. */
void terminal_add_table(struct buffer *out, struct string_list cells, const char *alignment);
