/* The wait, once the jail is dead, for the gateway to deliver what the tool sent. */
#include "sandbox/supervisor/delivery.h"

#include "lib/base/clock.h"
#include "sandbox/supervisor/supervisor.h"

enum {
    LEAST_WAIT_US = 1000 * 1000 /* however the call ends, so that its last lookups and refusals are logged */
};

static enum delivery_end wait_for_gateway(struct supervisor *supervisor, uint64_t began_us)
{
    uint64_t soonest_us = began_us + LEAST_WAIT_US;
    if (egress_await(supervisor->sandbox->egress, -1, soonest_us))
        return DELIVERY_FINISHED;
    /* A terminal in raw mode would make no signal of Ctrl-C. */
    streams_restore_terminal(&supervisor->streams);
    uint64_t deadline_us = supervisor->command->interruption.deadline_us;
    if (!deadline_us)
        deadline_us = UINT64_MAX;
    while (!supervisor->interrupted && !supervisor->ended_by_violation &&
           !supervisor_stops_waiting(supervisor)) {
        if (egress_await(supervisor->sandbox->egress, supervisor->signals.fd, deadline_us))
            return DELIVERY_FINISHED;
        if (clock_now_us() >= deadline_us)
            return DELIVERY_OUT_OF_TIME;
    }
    return DELIVERY_INTERRUPTED;
}

enum delivery_end delivery_await(struct supervisor *supervisor)
{
    uint64_t began_us = clock_now_us();
    egress_drain(supervisor->sandbox->egress);
    enum delivery_end end = wait_for_gateway(supervisor, began_us);
    egress_finish(supervisor->sandbox->egress);
    supervisor->result->wall_us += clock_now_us() - began_us;
    return end;
}
