/* Puts into words what the gateway could not connect to, and what it could not deliver. */
#include "sandbox/supervisor/network_failures.h"

#include <inttypes.h>

enum {
    NAMED_LIMIT = 9 /* a kind of notice has room for one more, which counts the rest */
};

static void add_loss(struct network_failures *failures, struct notices *notices,
                     const struct failure *failure)
{
    struct error loss;
    error_format(&loss, 0, "at least %" PRIu64 " of the bytes that the tool sent did not reach %s: %s",
                 failure->bytes, failure->target, failure->cause);
    if (!failure->bytes)
        error_format(&loss, 0, "the last bytes that the tool sent may not have reached %s: %s",
                     failure->target, failure->cause);
    if (failures->losses++ < NAMED_LIMIT)
        notices_printf(notices, "not_delivered", NULL, "%s", loss.message);
    if (failure->fatal && !failures->has_loss) {
        failures->has_loss = true;
        failures->loss = loss;
    }
}

void network_failures_add(struct network_failures *failures, struct notices *notices,
                          const struct report *report)
{
    struct failure failure = report->problem;
    failure.target[sizeof failure.target - 1] = failure.cause[sizeof failure.cause - 1] = '\0';
    if (report->kind == REPORT_NOT_DELIVERED)
        add_loss(failures, notices, &failure);
    else if (failures->connects++ < NAMED_LIMIT)
        notices_printf(notices, "connect_failed", NULL, "the connection to %s failed: %s", failure.target,
                       failure.cause);
}

void network_failures_end(const struct network_failures *failures, struct notices *notices)
{
    if (failures->connects > NAMED_LIMIT)
        notices_printf(notices, "connect_failed", NULL, "connections failed to %zu more hosts or ports",
                       failures->connects - NAMED_LIMIT);
    if (failures->losses > NAMED_LIMIT)
        notices_printf(notices, "not_delivered", NULL, "bytes did not reach %zu more hosts or ports",
                       failures->losses - NAMED_LIMIT);
}
