/* What a tool's output has changed in a terminal, and how to change it back. */
#include "sandbox/supervisor/terminal_state.h"

#include <string.h>

#include "lib/base/memory.h"

/* These are undone by restoring the cursor, which also restores a saved pen. So the pen is reset later. */
enum {
    BY_CURSOR = TERMINAL_SCREEN_1049 | TERMINAL_MARGINS
};

static const struct {
    unsigned changes;
    const char *undo;
} undo_sequences[] = {
    {TERMINAL_SCREEN_47, "\033[?47l"},
    {TERMINAL_SCREEN_1047, "\033[?1047l"},
    {TERMINAL_SCREEN_1049, "\033[?1049l"},
    {TERMINAL_SIDE_MARGINS, "\033[?69l"},
    {TERMINAL_MARGINS, "\0337\033[r\0338"}, /* by itself, it would move the cursor */
    {TERMINAL_NO_WRAP, "\033[?7h"},
    {TERMINAL_PALETTE, "\033]104\a"},
    {TERMINAL_LINK, "\033]8;;\033\\"},
    {TERMINAL_FONT, "\033[10m"},
    {TERMINAL_CHARSET | BY_CURSOR, "\033(B"},
    {TERMINAL_SHIFT | BY_CURSOR, "\017"},
    {TERMINAL_RENDITION | TERMINAL_FONT | BY_CURSOR, "\033[0m"},
    {TERMINAL_FROZEN, "\033[?2026l"},
};

void terminal_state_note_pen(struct terminal_state *state, const char *sequence)
{
    if (!(state->changes & TERMINAL_PEN)) {
        state->pen[0] = '\0';
        return;
    }
    const char *kept = state->pen;
    while (*kept && strlen(kept) + strlen(sequence) >= sizeof state->pen)
        kept = strchrnul(kept + 1, '\033');
    size_t length = strlen(kept);
    memmove(state->pen, kept, length + 1);
    if (length + strlen(sequence) < sizeof state->pen)
        memcpy(state->pen + length, sequence, strlen(sequence) + 1);
}

void terminal_state_undo(struct buffer *out, unsigned changes)
{
    for (size_t i = 0; i < COUNT(undo_sequences); i++)
        if (changes & undo_sequences[i].changes)
            buffer_add_text(out, undo_sequences[i].undo);
}
