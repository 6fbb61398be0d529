/* The first line of an HTTP/1 request, and the lines of its headers. Pure. */
#pragma once

#include "sandbox/gateway/span.h"

enum request_line_state {
    REQUEST_LINE_UNSURE,     /* it may yet turn out to be one */
    REQUEST_LINE_INCOMPLETE, /* it is, and more is needed */
    REQUEST_LINE_NONE,
    REQUEST_LINE_WHOLE,
    REQUEST_LINE_MALFORMED
};

struct request_line {
    struct span method, target;
    struct span version; /* empty for HTTP/0.9, which has no headers */
};

/* Takes a line from the front of TEXT. OUT is set if that is a whole request line. */
enum request_line_state request_line_take(struct request_line *out, struct span *text);
/* Splits LINE, which has no line end. False if servers could read it differently. */
bool request_line_split_header(struct span *name, struct span *value, struct span line);
