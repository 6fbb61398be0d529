/* The command layer: the only one that prints, or chooses an exit status. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/policy/policy.h"

/* Sets the signal dispositions that we rely on, and opens /dev/null for each closed standard stream. */
bool cli_init_process(void);
/* Appends "tooljail: ", MESSAGE with control characters escaped, and a newline. */
void cli_add_line(struct buffer *out, const char *message);
/* Prints such a line on stderr. */
PRINTF(1) void cli_print(const char *format, ...);
/* Prints ERR, and returns 125. */
int cli_fail(const struct error *err);
/* Writes OUT to stdout. */
int cli_write(const struct buffer *out, struct error *err);
