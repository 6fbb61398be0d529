/* `bandwidth`, `latency` and `max_upload`: one slow link that all of a call's connections share. */
#include "sandbox/gateway/meter.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

enum {
    PARCEL_LIMIT = 64 << 10,
    PARCELS_PER_SECOND = 100, /* at least, so that a narrow link trickles */
    READ_AHEAD_US = 50000,    /* so that the link stays full when the gateway wakes late */
    LANE_LIMIT = 4 << 20,
    METER_LIMIT = 16 << 20 /* past this, each lane holds one parcel */
};

struct parcel {
    STAILQ_ENTRY(parcel) link;
    uint64_t due_us;
    size_t length, removed;
    uint8_t bytes[];
};

bool meter_applies(const struct meter *meter, enum meter_direction direction)
{
    const struct network_policy *policy = meter->policy;
    return policy->bandwidth || policy->latency_ms || (policy->max_upload && direction == METER_OUTWARD);
}

/* Refused bytes count too, so that nothing follows them. */
bool meter_upload(struct meter *meter, size_t length, const char *host, uint16_t port)
{
    meter->uploaded += length;
    if (!length || !meter->policy->max_upload || meter->uploaded <= meter->policy->max_upload)
        return true;
    reporter_refused(meter->reporter, REFUSAL_UPLOAD, host, port, "");
    return false;
}

/* `latency` is of a round trip. */
static uint64_t one_way_us(const struct meter *meter)
{
    return meter->policy->latency_ms * 1000 / 2;
}

/* Puts LENGTH bytes on the link. Returns when they arrive, on clock_now_us(). */
static uint64_t schedule(struct meter *meter, enum meter_direction direction, size_t length)
{
    uint64_t now_ns = clock_now_us() * 1000, *busy_until_ns = &meter->busy_until_ns[direction];
    if (*busy_until_ns < now_ns)
        *busy_until_ns = now_ns;
    if (meter->policy->bandwidth)
        *busy_until_ns += length * UINT64_C(1000000000) / meter->policy->bandwidth;
    return *busy_until_ns / 1000 + one_way_us(meter);
}

void lane_open(struct lane *out, struct meter *meter, enum meter_direction direction,
               event_callback_fn arrived, void *owner)
{
    *out = (struct lane){.meter = meter, .direction = direction};
    STAILQ_INIT(&out->parcels);
    evtimer_assign(&out->timer, meter->base, arrived, owner);
}

size_t lane_room(const struct lane *lane)
{
    const struct meter *meter = lane->meter;
    if (lane->queued && (lane->queued >= LANE_LIMIT || meter->queued >= METER_LIMIT ||
                         lane->last_due_us > clock_now_us() + one_way_us(meter) + READ_AHEAD_US))
        return 0;
    uint64_t share = meter->policy->bandwidth / PARCELS_PER_SECOND + 1;
    return meter->policy->bandwidth && share < PARCEL_LIMIT ? share : PARCEL_LIMIT;
}

void lane_add(struct lane *lane, const void *bytes, size_t length)
{
    if (!length)
        return;
    struct parcel *parcel = memory_alloc(sizeof *parcel + length);
    parcel->due_us = lane->last_due_us = schedule(lane->meter, lane->direction, length);
    parcel->length = length;
    memcpy(parcel->bytes, bytes, length);
    STAILQ_INSERT_TAIL(&lane->parcels, parcel, link);
    lane->queued += sizeof *parcel + length;
    lane->meter->queued += sizeof *parcel + length;
}

size_t lane_peek(struct lane *lane, const uint8_t **bytes)
{
    const struct parcel *first = STAILQ_FIRST(&lane->parcels);
    if (!first)
        return 0;
    uint64_t now = clock_now_us();
    if (first->due_us > now) {
        uint64_t wait_us = first->due_us - now;
        event_add(&lane->timer, &(struct timeval){(time_t)(wait_us / 1000000), (long)(wait_us % 1000000)});
        return 0;
    }
    *bytes = first->bytes + first->removed;
    return first->length - first->removed;
}

static void drop_first(struct lane *lane)
{
    struct parcel *first = STAILQ_FIRST(&lane->parcels);
    STAILQ_REMOVE_HEAD(&lane->parcels, link);
    lane->queued -= sizeof *first + first->length;
    lane->meter->queued -= sizeof *first + first->length;
    free(first);
}

void lane_remove(struct lane *lane, size_t length)
{
    struct parcel *first = STAILQ_FIRST(&lane->parcels);
    first->removed += length;
    if (first->removed == first->length)
        drop_first(lane);
}

void lane_close(struct lane *lane)
{
    if (!lane->meter)
        return;
    while (!STAILQ_EMPTY(&lane->parcels))
        drop_first(lane);
    event_del(&lane->timer);
    lane->meter = NULL;
}
