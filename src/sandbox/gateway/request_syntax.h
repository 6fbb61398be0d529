/* The lines of an HTTP/1 request, and where it ends (RFC 9112, 6 and 7.1), if all servers agree. Pure. */
#pragma once

#include <stdint.h>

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

struct framing {
    uint64_t length; /* of a body that is not chunked */
    bool chunked;
    bool may_switch;       /* Upgrade or CONNECT: another protocol follows if the server agrees */
    bool body_may_be_left; /* a server may answer without reading the body, and take that for a request */
};

/* Takes the headers of LINE's request from the front of TEXT. False if servers could differ on its end. */
bool framing_take_headers(struct framing *out, const struct request_line *line, struct span *text);
/* LINE is the one before a chunk, without its line end. */
bool framing_read_chunk_size(uint64_t *out, struct span line);
/* Whether LINE may stand after the last chunk. */
bool framing_is_trailer(struct span line);
