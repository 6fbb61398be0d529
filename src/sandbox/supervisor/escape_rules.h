/* The escape sequences that a tool may send to the caller's terminal: an allowlist. Pure. */
#pragma once

#include "sandbox/supervisor/terminal_state.h"

enum escape_verdict {
    ESCAPE_ALLOWED,
    ESCAPE_IGNORED, /* terminals ignore it, so it is removed with no notice */
    ESCAPE_REFUSED
};

/* SEQUENCE is whole, from its ESC on, but for a string's terminator. If it is allowed, STATE is updated. */
enum escape_verdict escape_rules_check(struct terminal_state *state, const char *sequence);
/* Whether SEQUENCE, or a start of one, sets or reads the clipboard. */
bool escape_rules_is_clipboard(const char *sequence);
