/* The host that a client's first bytes claim to be for. */
#include "sandbox/gateway/claim.h"

#include <string.h>

#include "lib/policy/address.h"

enum claim claim_host(char host[HOST_SIZE], const char *text, size_t length)
{
    char copy[HOST_SIZE] = "";
    struct address address;
    if (length >= sizeof copy || memchr(text, '\0', length))
        return CLAIM_MALFORMED;
    if (address_parse(&address, memcpy(copy, text, length))) {
        address_format(host, address);
        return CLAIM_HOST;
    }
    return host_parse(host, text, length) ? CLAIM_MALFORMED : CLAIM_HOST;
}

enum claim claim_read(char host[HOST_SIZE], const uint8_t *bytes, size_t length)
{
    enum claim claim = claim_read_tls(host, bytes, length);
    if (claim == CLAIM_NONE)
        claim = claim_read_http(host, (const char *)bytes, length);
    bool open = claim == CLAIM_UNSURE || claim == CLAIM_INCOMPLETE;
    return open && length >= CLAIM_LIMIT ? CLAIM_MALFORMED : claim;
}
