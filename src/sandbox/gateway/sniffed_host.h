/* The host that a client's first bytes name: a TLS server name, or an HTTP/1 request's. Pure. */
#pragma once

#include "lib/policy/host.h"

enum {
    SNIFF_LIMIT = 65536, /* bytes within which the hello or the head must be complete */
    TLS_HANDSHAKE_RECORD = 22
};

enum sniff_result {
    SNIFFED_UNSURE,     /* it may yet turn out to be TLS or HTTP */
    SNIFFED_INCOMPLETE, /* it is, and more is needed */
    SNIFFED_NONE,       /* another protocol, or no host is named */
    SNIFFED_HOST,
    SNIFFED_MALFORMED /* servers might disagree on which host is meant */
};

/* BYTES start a connection or a request. With SNIFFED_HOST, HOST is from host_parse or address_format. */
enum sniff_result sniffed_host_read(char host[HOST_SIZE], const uint8_t *bytes, size_t length);

/* The same for HTTP alone. */
enum sniff_result sniffed_host_read_http(char host[HOST_SIZE], const char *bytes, size_t length);
/* Normalizes the name or address in TEXT. */
enum sniff_result sniffed_host_parse(char host[HOST_SIZE], const char *text, size_t length);
