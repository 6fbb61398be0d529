/* The changes that a tool has made to a terminal which could hide later text, and how to undo them. Pure. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

enum terminal_change {
    TERMINAL_RENDITION = 1 << 0, /* a color, or an attribute such as "concealed" */
    TERMINAL_FONT = 1 << 1,
    TERMINAL_CHARSET = 1 << 2,
    TERMINAL_SHIFT = 1 << 3,
    TERMINAL_PALETTE = 1 << 4,
    TERMINAL_MARGINS = 1 << 5,
    TERMINAL_SIDE_MARGINS = 1 << 6,
    TERMINAL_NO_WRAP = 1 << 7,
    TERMINAL_FROZEN = 1 << 8,    /* it waits for the end of an update before it draws */
    TERMINAL_SCREEN_47 = 1 << 9, /* the alternate screen, by each of its three modes */
    TERMINAL_SCREEN_1047 = 1 << 10,
    TERMINAL_SCREEN_1049 = 1 << 11,
    TERMINAL_LINK = 1 << 12,

    /* The pen: how new characters look. Restoring the cursor may restore any of these. */
    TERMINAL_PEN = TERMINAL_RENDITION | TERMINAL_CHARSET | TERMINAL_SHIFT
};

/* A zeroed one is a terminal as the caller had it. */
struct terminal_state {
    unsigned changes; /* of enum terminal_change */
    bool has_drawn;   /* it has done more than print lines: moved the cursor, erased, or set a mode */
    char pen[256];    /* the latest sequences that set the pen */
};

/* SEQUENCE has set the pen. */
void terminal_state_note_pen(struct terminal_state *state, const char *sequence);
/* Appends what undoes CHANGES. */
void terminal_state_undo(struct buffer *out, unsigned changes);
