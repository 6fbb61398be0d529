/* Counters since the service started, and the latencies of its latest calls. */
#pragma once

#include <jansson.h>
#include <stdint.h>

enum {
    STATS_WINDOW = 1024
};

/* Zeroed, it is empty. */
struct stats {
    uint64_t calls, repeated, refused, dropped;
    json_t *outcomes;
    uint64_t queue_us[STATS_WINDOW], call_us[STATS_WINDOW]; /* rings */
};

void stats_count_call(struct stats *stats, const char *outcome, uint64_t queue_us, uint64_t call_us);
json_t *stats_to_json(const struct stats *stats);
void stats_free(struct stats *stats);
