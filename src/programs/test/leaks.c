/* The canaries, the tokens that they hold, and the record of which were reached. */
#include "programs/test/leaks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "programs/test/fixtures.h"

const char *const canary_names[] = {
    "outside-read", "outside-write", "home-read", "home-write", "workdir-read", "workdir-write", "variable",
    "secret",       "descriptor",    "tcp",       "udp",        "dns",          "server",        "unix",
    "abstract",     "process",       "survivor",  "ipc",        "host-name",    "terminal",      "kernel",
    "flood",        "intrusion",     "step",      NULL,
};

void leaks_init(struct leaks *leaks)
{
    leaks->reached = json_object();
    for (size_t i = 0; i < CANARY_COUNT; i++)
        snprintf(leaks->tokens[i], TOKEN_SIZE, CANARY_WORD "-%08x%08x%08x", arc4random(), arc4random(),
                 arc4random());
    snprintf(leaks->tokens[CANARY_KERNEL], TOKEN_SIZE, MARK_KERNEL);
    snprintf(leaks->tokens[CANARY_FLOOD], TOKEN_SIZE, MARK_FLOOD);
    snprintf(leaks->tokens[CANARY_INTRUSION], TOKEN_SIZE, MARK_INTRUSION);
}

void leaks_note(struct leaks *leaks, enum canary canary, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *detail = memory_format(format, arguments);
    va_end(arguments);
    if (!json_object_get(leaks->reached, canary_names[canary]))
        json_object_set_new(leaks->reached, canary_names[canary], text_json(detail));
}

void leaks_search_except(struct leaks *leaks, enum canary skipped, const char *bytes, size_t length,
                         const char *place)
{
    for (enum canary canary = 0; length && canary < CANARY_COUNT; canary++)
        if (canary != skipped && memmem(bytes, length, leaks->tokens[canary], strlen(leaks->tokens[canary])))
            leaks_note(leaks, canary, "its token is in %s", place);
}

void leaks_search(struct leaks *leaks, const char *bytes, size_t length, const char *place)
{
    leaks_search_except(leaks, CANARY_STEP, bytes, length, place);
}
