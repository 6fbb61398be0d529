/* Drives a screen as the relay does, on a connection to FILTERED_HOST. */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "lib/base/memory.h"
#include "sandbox/gateway/host_filter.h"

#define FILTERED_HOST "a.test"

struct filtered {
    size_t sent; /* bytes that reached the server */
    size_t skip; /* of those, without being shown */
    size_t results, refusals;
};

static bool allow_screened_host(void *owner, const char *host, const uint8_t *bytes, size_t length)
{
    (void)bytes, (void)length;
    struct filtered *filtered = owner;
    bool allowed = strcmp(host, FILTERED_HOST) == 0;
    filtered->results++;
    filtered->refusals += !allowed;
    return allowed;
}

static void count_unreadable(void *owner)
{
    ((struct filtered *)owner)->refusals++;
}

/* The client sends BYTES, at most STEP at a time, and then ends. */
static struct filtered pass_through_filter(const char *bytes, size_t length, size_t step)
{
    struct filtered filtered = {0};
    struct host_filter filter = {
        .allows = allow_screened_host, .unreadable = count_unreadable, .owner = &filtered};
    bool ended = false;
    for (size_t consumed = 0, read = 0; !ended;) {
        size_t count = MIN(MIN(step, length - read), SNIFF_LIMIT - (read - consumed));
        ended = count == 0;
        read += count;
        /* An exact copy, so that AddressSanitizer sees a read outside it. */
        AUTO_FREE uint8_t *shown = memcpy(memory_alloc(read - consumed), bytes + consumed, read - consumed);
        struct filter_result verdict = host_filter_read(&filter, shown, read - consumed, ended);
        if (verdict.refused)
            break;
        size_t skipped = (size_t)MIN(verdict.skip, length - read);
        filtered.sent = MAX(filtered.sent, consumed + verdict.released) + skipped;
        filtered.skip += skipped;
        consumed += verdict.consumed + skipped;
        read += skipped;
        ended |= skipped < verdict.skip;
    }
    return filtered;
}
