/* The command layer: the only one that prints, or chooses an exit status. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/policy/policy.h"

/* Undoes what a parent can leave behind. */
bool cli_settle_process(void);
/* One line on stderr, after "tooljail: ", with control characters escaped. */
PRINTF(1) void cli_say(const char *format, ...);
/* Says ERR, and returns 125. */
int cli_fail(const struct error *err);
/* Reads stdin to its end. A terminal gives nothing: it is for the questions. */
int cli_read_stdin(struct buffer *out, unsigned most_mib, struct error *err);
