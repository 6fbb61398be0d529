/*
 * A yes-or-no question on the caller's terminal. Whatever a tool printed before can neither disguise it nor
 * answer it. While it is open, the caller keeps the tool's output off the terminal, and reads no input.
 */
#pragma once

#include <stdbool.h>
#include <termios.h>

#include "lib/base/buffer.h"
#include "lib/base/loop.h"

enum prompt_answer {
    PROMPT_PENDING,
    PROMPT_YES,
    PROMPT_NO,
    PROMPT_INTERRUPTED, /* Ctrl-C */
    PROMPT_NO_TERMINAL,
    PROMPT_TIMEOUT
};

struct prompt {
    struct watch watch; /* the caller adds it to a loop, with a callback that calls prompt_step */
    struct termios saved_modes;
    struct buffer question, unwritten;
    bool after_tool;
    uint64_t quiet_at_us; /* until then, input is discarded; 0 once the question is drawn */
    char typed[8];
};

/* Whether the user can be asked: stderr is a terminal, and this process is its foreground job. */
bool prompt_is_possible(void);
/*
 * QUESTION may hold any bytes. AFTER_TOOL: a tool may have changed the terminal's state. Neither this nor a
 * step ever blocks. `watch.fd` is -1 unless the prompt is open.
 */
enum prompt_answer prompt_open(struct prompt *prompt, const char *question, bool after_tool);
enum prompt_answer prompt_step(struct prompt *prompt);
/* Prints NOTE after the question, and restores the terminal. Does nothing if the prompt is not open. */
void prompt_close(struct prompt *prompt, const char *note);

/* All of that in one blocking call, for a process with one thread. TIMEOUT_MS may be UINT64_MAX. */
enum prompt_answer prompt_ask(const char *question, bool after_tool, uint64_t timeout_ms);
