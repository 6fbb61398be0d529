/* A session's answers, for a person. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"

/* Of a session that ended without a result. */
#define SESSION_LOSS                                                                                         \
    "did not say what it left: any staged change, or change to a file for review, may be lost"

/* A line for SESSION, which is its description or its record, with a `state`. */
void session_print_entry(struct buffer *out, const json_t *session);
/* ANSWER is that to SESSION_PROCESSES. */
void session_print_processes(struct buffer *out, const json_t *answer);
/* ANSWER is that to SESSION_LOGS. The tools' stdout goes to ours, and all else to stderr. */
int session_print_logs(const json_t *answer, struct error *err);
