/* Errors that gain context on the way up. They hold no pointer, so they can cross from a child process. */
#pragma once

#include <errno.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct error {
    int code; /* an errno value, or 0 */
    char message[1024];
};

/* As ERR, where the reason for a failure does not matter. */
#define ERROR_IGNORED (&(struct error){0})

/* Sets the message, followed by ": " and the text of CODE unless that is 0. */
PRINTF(3) void error_format(struct error *err, int code, const char *format, ...);
/* Puts "CONTEXT: " before the message. */
PRINTF(2) void error_prepend(struct error *err, const char *format, ...);
/* Puts "; FIX" after the message. */
PRINTF(2) void error_append(struct error *err, const char *format, ...);

/* The same three as expressions that yield -1, for `return error_set(...)`. Macros, so analysers see it. */
#define error_set(...) (error_format(__VA_ARGS__), error_failure())
#define error_context(...) (error_prepend(__VA_ARGS__), error_failure())
#define error_advise(...) (error_append(__VA_ARGS__), error_failure())

static inline int error_failure(void)
{
    return -1;
}

/* For functions that report by errno: sets it to CODE, and yields -1. */
static inline int error_errno(int code)
{
    errno = code;
    return -1;
}
