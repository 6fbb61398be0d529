/* Drives a screen as the relay does, on a connection to SCREENED_HOST. */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "lib/base/memory.h"
#include "sandbox/gateway/screen.h"

#define SCREENED_HOST "a.test"

struct screened {
    size_t sent;   /* bytes that reached the server */
    size_t unseen; /* of those, without being shown */
    size_t claims, refusals;
};

static bool allow_screened_host(void *owner, const char *host, const uint8_t *bytes, size_t length)
{
    (void)bytes, (void)length;
    struct screened *screened = owner;
    bool allowed = strcmp(host, SCREENED_HOST) == 0;
    screened->claims++;
    screened->refusals += !allowed;
    return allowed;
}

static void count_unreadable(void *owner)
{
    ((struct screened *)owner)->refusals++;
}

/* The client sends BYTES, at most STEP at a time, and then ends. */
static struct screened pass_through_screen(const char *bytes, size_t length, size_t step)
{
    struct screened screened = {0};
    struct screen screen = {
        .allows = allow_screened_host, .unreadable = count_unreadable, .owner = &screened};
    bool ended = false;
    for (size_t judged = 0, read = 0; !ended;) {
        size_t count = MIN(MIN(step, length - read), CLAIM_LIMIT - (read - judged));
        ended = count == 0;
        read += count;
        /* An exact copy, so that AddressSanitizer sees a read outside it. */
        AUTO_FREE uint8_t *shown = memcpy(memory_alloc(read - judged), bytes + judged, read - judged);
        struct screening verdict = screen_read(&screen, shown, read - judged, ended);
        if (verdict.refused)
            break;
        size_t skipped = (size_t)MIN(verdict.unseen, length - read);
        screened.sent = MAX(screened.sent, judged + verdict.released) + skipped;
        screened.unseen += skipped;
        judged += verdict.judged + skipped;
        read += skipped;
        ended |= skipped < verdict.unseen;
    }
    return screened;
}
