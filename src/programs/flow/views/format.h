/* Formats counts, times and commands for display. */
#pragma once

#include "lib/base/member.h"
#include "lib/base/memory.h"

/* As in "1 step" and "2 steps". */
const char *format_count(struct arena *arena, uint64_t count, const char *noun);
/* As in "40 ms", "1.5 s" and "3.0 days". */
const char *format_duration(struct arena *arena, uint64_t ms);
/* As in "2026-01-05 09:30:00 UTC". */
const char *format_time(struct arena *arena, uint64_t unix_ms);
/* ARGV as a shell would take it. */
const char *format_command(struct arena *arena, const json_t *argv);
/* TEXT's first line, cut to LIMIT bytes, with an ellipsis if that is not all. */
const char *format_clip(struct arena *arena, const char *text, size_t limit);
/* The largest length up to LIMIT that does not split a character of TEXT. */
size_t format_fit(const char *text, size_t limit);
