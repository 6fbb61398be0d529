/* `bandwidth`, `latency` and `max_upload`: one slow link that all of a call's connections share. */
#pragma once

#include <sys/queue.h>

#include "sandbox/gateway/events.h"
#include "sandbox/gateway/reporter.h"

enum meter_direction {
    METER_OUTWARD,
    METER_INWARD
};

/* Set the first two fields; zero the rest. */
struct meter {
    const struct network_policy *policy;
    struct event_base *base;
    uint64_t uploaded;
    uint64_t busy_until_ns[2]; /* by direction */
    size_t queued;             /* in all delay queues */
};

/* Whether the policy has anything to meter in DIRECTION. */
bool meter_applies(const struct meter *meter, enum meter_direction direction);
/* Counts LENGTH bytes for HOST against `max_upload`. False, with a violation, if they must not be sent. */
bool meter_upload(struct meter *meter, struct reporter *reporter, size_t length, const char *host,
                  uint16_t port);

/* One direction of one connection: its bytes, from when they are read until they have crossed the link. */
struct delay_queue {
    struct meter *meter; /* NULL unless it is open */
    enum meter_direction direction;
    STAILQ_HEAD(, delayed_chunk) chunks;
    size_t queued;
    uint64_t last_due_us;
    struct event timer;
};

/* ARRIVED is called from the loop when bytes that delay_queue_peek had to withhold are due. */
void delay_queue_open(struct delay_queue *out, struct meter *meter, enum meter_direction direction,
                      event_callback_fn arrived, void *owner);
/* How much to read for it now. Never 0 for an empty queue. */
size_t delay_queue_room(const struct delay_queue *queue);
/* LENGTH is not 0. Outward bytes must have passed meter_upload. */
void delay_queue_add(struct delay_queue *queue, const void *bytes, size_t length);
/* The first bytes that have arrived, or 0. They stay until delay_queue_remove. */
size_t delay_queue_peek(struct delay_queue *queue, const uint8_t **bytes);
void delay_queue_remove(struct delay_queue *queue, size_t length);
/* Drops what is left. It need not be open. */
void delay_queue_close(struct delay_queue *queue);
