/* A ClientHello or a plain request: once its first bytes give a verdict, no later byte changes that. */
#include "fuzz.h"

#include <string.h>

#include "sandbox/gateway/claim.h"

enum {
    PREFIXES = 64 /* about so many are tried */
};

static bool is_settled(enum claim claim)
{
    return claim != CLAIM_UNSURE && claim != CLAIM_INCOMPLETE;
}

bool fuzz_one(const char *bytes, size_t length)
{
    char host[HOST_SIZE], other[HOST_SIZE];
    enum claim whole = claim_read(host, (const uint8_t *)bytes, length);
    for (size_t size = 1; size < length && size < CLAIM_LIMIT; size += 1 + length / PREFIXES) {
        AUTO_FREE uint8_t *prefix = memcpy(memory_alloc(size), bytes, size);
        enum claim early = claim_read(other, prefix, size);
        CHECK(!is_settled(early) || early == whole);
        CHECK(early != CLAIM_HOST || strcmp(other, host) == 0);
    }
    if (whole != CLAIM_HOST)
        return false;
    CHECK(claim_host(other, host, strlen(host)) == CLAIM_HOST && strcmp(other, host) == 0);
    return true;
}
