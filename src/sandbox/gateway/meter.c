/* `bandwidth`, `latency` and `max_upload`: one slow link that all of a call's connections share. */
#include "sandbox/gateway/meter.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

enum {
    CHUNK_LIMIT = 64 << 10,
    CHUNKS_PER_SECOND = 100, /* at least, so that a narrow link trickles */
    READ_AHEAD_US = 50000,   /* so that the link stays full when the gateway wakes late */
    QUEUE_LIMIT = 4 << 20,
    METER_LIMIT = 16 << 20 /* past this, each delay queue holds one chunk */
};

struct delayed_chunk {
    STAILQ_ENTRY(delayed_chunk) link;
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
bool meter_upload(struct meter *meter, struct reporter *reporter, size_t length, const char *host,
                  uint16_t port)
{
    meter->uploaded += length;
    if (!meter->policy->max_upload || meter->uploaded <= meter->policy->max_upload)
        return true;
    reporter_refused(reporter, REFUSAL_UPLOAD, host, port, "");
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

void delay_queue_open(struct delay_queue *out, struct meter *meter, enum meter_direction direction,
                      event_callback_fn arrived, void *owner)
{
    *out = (struct delay_queue){.meter = meter, .direction = direction};
    STAILQ_INIT(&out->chunks);
    evtimer_assign(&out->timer, meter->base, arrived, owner);
}

size_t delay_queue_room(const struct delay_queue *queue)
{
    const struct meter *meter = queue->meter;
    if (queue->queued && (queue->queued >= QUEUE_LIMIT || meter->queued >= METER_LIMIT ||
                          queue->last_due_us > clock_now_us() + one_way_us(meter) + READ_AHEAD_US))
        return 0;
    uint64_t share = meter->policy->bandwidth / CHUNKS_PER_SECOND + 1;
    return meter->policy->bandwidth && share < CHUNK_LIMIT ? share : CHUNK_LIMIT;
}

void delay_queue_add(struct delay_queue *queue, const void *bytes, size_t length)
{
    struct delayed_chunk *chunk = memory_alloc(sizeof *chunk + length);
    chunk->due_us = queue->last_due_us = schedule(queue->meter, queue->direction, length);
    chunk->length = length;
    memcpy(chunk->bytes, bytes, length);
    STAILQ_INSERT_TAIL(&queue->chunks, chunk, link);
    queue->queued += sizeof *chunk + length;
    queue->meter->queued += sizeof *chunk + length;
}

size_t delay_queue_peek(struct delay_queue *queue, const uint8_t **bytes)
{
    const struct delayed_chunk *first = STAILQ_FIRST(&queue->chunks);
    if (!first)
        return 0;
    uint64_t now = clock_now_us();
    if (first->due_us > now) {
        uint64_t wait_us = first->due_us - now;
        event_add(&queue->timer, &(struct timeval){(time_t)(wait_us / 1000000), (long)(wait_us % 1000000)});
        return 0;
    }
    *bytes = first->bytes + first->removed;
    return first->length - first->removed;
}

static void drop_first(struct delay_queue *queue)
{
    struct delayed_chunk *first = STAILQ_FIRST(&queue->chunks);
    STAILQ_REMOVE_HEAD(&queue->chunks, link);
    queue->queued -= sizeof *first + first->length;
    queue->meter->queued -= sizeof *first + first->length;
    free(first);
}

void delay_queue_remove(struct delay_queue *queue, size_t length)
{
    struct delayed_chunk *first = STAILQ_FIRST(&queue->chunks);
    first->removed += length;
    if (first->removed == first->length)
        drop_first(queue);
}

void delay_queue_close(struct delay_queue *queue)
{
    if (!queue->meter)
        return;
    while (!STAILQ_EMPTY(&queue->chunks))
        drop_first(queue);
    event_del(&queue->timer);
    queue->meter = NULL;
}
