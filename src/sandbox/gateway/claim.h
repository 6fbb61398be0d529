/* The host that a client's first bytes claim to be for: a TLS server name, or an HTTP/1 request's. Pure. */
#pragma once

#include "lib/policy/host.h"

enum {
    CLAIM_LIMIT = 65536 /* bytes within which a claim must be complete */
};

enum claim {
    CLAIM_UNSURE,     /* it may yet turn out to be TLS or HTTP */
    CLAIM_INCOMPLETE, /* it is, and more is needed */
    CLAIM_NONE,       /* another protocol, or no host is named */
    CLAIM_HOST,
    CLAIM_MALFORMED /* servers might disagree on which host is meant */
};

/* BYTES start a connection, or a request. With CLAIM_HOST, HOST is as host_parse or address_format gives it.
 */
enum claim claim_read(char host[HOST_SIZE], const uint8_t *bytes, size_t length);

/* The same for HTTP alone. */
enum claim claim_read_http(char host[HOST_SIZE], const char *bytes, size_t length);
/* For both: makes HOST of the name or address in TEXT. */
enum claim claim_host(char host[HOST_SIZE], const char *text, size_t length);
