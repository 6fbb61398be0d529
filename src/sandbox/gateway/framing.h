/* Where an HTTP/1 request ends (RFC 9112, 6 and 7.1), if all servers agree on that. Pure. */
#pragma once

#include <stdint.h>

#include "sandbox/gateway/request_line.h"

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
