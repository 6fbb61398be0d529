/* Counters since the service started, and the latencies of its latest calls. */
#pragma once

#include "lib/result/result.h"

enum {
    STATS_WINDOW = 1024
};

/* Zeroed, it is empty. */
struct stats {
    uint64_t calls, repeated, refused, dropped;
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t queue_us[STATS_WINDOW], call_us[STATS_WINDOW]; /* rings */
};

void stats_count_call(struct stats *stats, enum outcome outcome, uint64_t queue_us, uint64_t call_us);
json_t *stats_to_json(const struct stats *stats);
