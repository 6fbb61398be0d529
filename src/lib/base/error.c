/* Errors that gain context on the way up. */
#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
    size_t used = strlen(err->message);
    size_t length = strnlen(text, sizeof err->message - used - 1);
    memcpy(err->message + used, text, length);
    err->message[used + length] = '\0';
}

void error_format(struct error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->code = code;
    if (code) {
        append(err, ": ");
        append(err, strerror(code));
    }
}

void error_prepend(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    append(err, ": ");
    append(err, cause.message);
}

void error_append(struct error *err, const char *format, ...)
{
    char fix[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fix, sizeof fix, format, arguments);
    va_end(arguments);
    append(err, "; ");
    append(err, fix);
}
