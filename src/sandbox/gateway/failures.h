/*
 * The connections that could not be made, and the bytes that were not delivered: one entry for each host and
 * port. They are reported when the call ends, since a client that tries again or elsewhere may yet succeed.
 */
#pragma once

#include "sandbox/gateway/reporter.h"

/* Zero it to start. */
struct failures {
    struct failure_list {
        struct failure_entry *items;
        size_t count;
    } connects, published, losses;
};

/* The tool's connect(2) to HOST has failed as it would outside. A later success takes that back. */
void failures_add_refused(struct failures *failures, const char *host, uint16_t port, const char *cause);
/* The tool's connect(2) to HOST had succeeded already. Nothing takes that back. */
void failures_add_late(struct failures *failures, const char *host, uint16_t port, const char *cause);
/* A client of a published PORT has not reached the tool; or, with no CAUSE, it has, which is final. */
void failures_add_published(struct failures *failures, uint16_t port, const char *cause);
void failures_note_success(struct failures *failures, const char *host, uint16_t port);
/* BYTES that the tool sent never reached HOST. FATAL: the tool cannot know. */
void failures_add_loss(struct failures *failures, const char *host, uint16_t port, uint64_t bytes,
                       const char *cause, bool fatal);
/* Also frees them. */
void failures_report(struct failures *failures, struct reporter *reporter);
