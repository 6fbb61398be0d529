/* A ClientHello or a plain request: once its first bytes give a verdict, no later byte changes that. */
#include "fuzz.h"

#include <string.h>

#include "sandbox/gateway/sniffed_host.h"

enum {
    PREFIXES = 64 /* about so many are tried */
};

static bool is_settled(enum sniff_result sniffed)
{
    return sniffed != SNIFFED_UNSURE && sniffed != SNIFFED_INCOMPLETE;
}

bool fuzz_one(const char *bytes, size_t length)
{
    char host[HOST_SIZE], other[HOST_SIZE];
    enum sniff_result whole = sniffed_host_read(host, (const uint8_t *)bytes, length);
    for (size_t size = 1; size < length && size < SNIFF_LIMIT; size += 1 + length / PREFIXES) {
        AUTO_FREE uint8_t *prefix = memcpy(memory_alloc(size), bytes, size);
        enum sniff_result early = sniffed_host_read(other, prefix, size);
        CHECK(!is_settled(early) || early == whole);
        CHECK(early != SNIFFED_HOST || strcmp(other, host) == 0);
    }
    if (whole != SNIFFED_HOST)
        return false;
    CHECK(sniffed_host_parse(other, host, strlen(host)) == SNIFFED_HOST && strcmp(other, host) == 0);
    return true;
}
