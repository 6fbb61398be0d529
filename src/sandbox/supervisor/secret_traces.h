/*
 * A session's supervisor keeps no secret's value, but each later call brings a command and variables that may
 * hold one. So it keeps hashes, by which it finds a value in those.
 */
#pragma once

#include <sha2.h>
#include <time.h>

#include "lib/policy/http.h"
#include "lib/result/notices.h"

struct secret_trace {
    const struct secret *secret;
    size_t length;
    struct timespec taken; /* CLOCK_REALTIME */
    uint32_t rolling;      /* which spares most places the digest */
    uint8_t digest[SHA256_DIGEST_LENGTH];
};

struct secret_traces {
    struct secret_trace *items;
    size_t count;
};

struct secret_trace secret_trace_of(const struct secret *secret, const char *value, size_t length);
/* It follows from the name alone, so that a replay sees the one that was recorded. It is no secret. */
const char *secret_stand_in(struct arena *arena, const char *name, size_t length);
/* Fails, as the session's start would have, if ARGV or the call's own VARIABLES hold a value. */
int secret_traces_check(const struct secret_traces *traces, const struct string_list *argv,
                        const struct string_list *variables, struct error *err);
/* Adds a notice for each secret whose file, or variable among VARIABLES, has changed since the start. */
void secret_traces_report_changes(const struct secret_traces *traces, const struct string_list *variables,
                                  struct notices *notices);
/* Writes the stand-ins over the values in the caller's VARIABLES, also over a value that is new since the
 * start. */
void secret_traces_overwrite(const struct secret_traces *traces, const struct string_list *variables);
