/* A run's texts on a terminal. */
#include "programs/flow/views/terminal.h"

#include <assert.h>
#include <string.h>

#include "programs/flow/views/format.h"

enum {
    LABEL_WIDTH = 13,
    LINES_SHOWN = 12,
    BYTES_SHOWN = 1200,
};

void terminal_add_line(struct buffer *out, const char *text, size_t length)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_add(&line, text, length - (length && text[length - 1] == '\r'));
    for (char *rest = line.data; rest;) {
        text_add_printable(out, strsep(&rest, "\t"));
        buffer_add_text(out, rest ? "\t" : "");
    }
}

void terminal_add_block(struct buffer *out, const struct text_block *block, bool whole)
{
    AUTO_BUFFER struct buffer label = {0};
    const char *at = block->text, *end = at + format_fit(at, whole ? strlen(at) : BYTES_SHOWN);
    text_add_printable(&label, block->label);
    for (int line = 0; at < end && (whole || line < LINES_SHOWN); line++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        buffer_printf(out, "  %*s | ", LABEL_WIDTH, line ? "" : buffer_text(&label));
        terminal_add_line(out, at, (size_t)((newline ? newline : end) - at));
        buffer_add_text(out, "\n");
        at = newline ? newline + 1 : end;
    }
    if (*at)
        buffer_printf(out, "  %*s + %zu more bytes; see them with --full\n", LABEL_WIDTH, "", strlen(at));
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void terminal_add_table(struct buffer *out, const char *alignment, const char *const *heads,
                        struct string_list cells)
{
    AUTO_ARENA struct arena arena = {0};
    size_t columns = strlen(alignment), *widths = arena_alloc(&arena, columns * sizeof *widths);
    assert(columns > 0);
    size_t count = columns + cells.count;
    const char **safe = arena_alloc(&arena, count * sizeof *safe);
    for (size_t i = 0; i < count; i++) {
        AUTO_BUFFER struct buffer cell = {0};
        text_add_printable(&cell, i < columns ? heads[i] : cells.items[i - columns]);
        safe[i] = arena_copy(&arena, buffer_text(&cell));
        if (count_characters(safe[i]) > widths[i % columns])
            widths[i % columns] = count_characters(safe[i]);
    }
    for (size_t i = 0; i < count; i++) {
        int padding = (int)(widths[i % columns] - count_characters(safe[i]));
        bool right = alignment[i % columns] == 'r', last = i % columns == columns - 1;
        buffer_printf(out, "%*s%s%*s%s", right ? padding : 0, "", safe[i], right || last ? 0 : padding, "",
                      last ? "\n" : "  ");
    }
}
