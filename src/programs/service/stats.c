/* Counters and latencies. */
#include "programs/service/stats.h"

#include <stdlib.h>
#include <string.h>

void stats_count_call(struct stats *stats, enum outcome outcome, uint64_t queue_us, uint64_t call_us)
{
    stats->outcomes[outcome]++;
    stats->queue_us[stats->calls % STATS_WINDOW] = queue_us;
    stats->call_us[stats->calls % STATS_WINDOW] = call_us;
    stats->calls++;
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static json_t *percentiles(const uint64_t ring[STATS_WINDOW], uint64_t calls)
{
    uint64_t sorted[STATS_WINDOW];
    size_t count = calls < STATS_WINDOW ? calls : STATS_WINDOW, median = count / 2, high = count * 99 / 100;
    if (count == 0)
        return json_null();
    memcpy(sorted, ring, sizeof sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    return json_pack("{sf sf sf}", "p50", (double)sorted[median] / 1000, "p99", (double)sorted[high] / 1000,
                     "max", (double)sorted[count - 1] / 1000);
}

json_t *stats_to_json(const struct stats *stats)
{
    json_t *outcomes = json_object();
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (stats->outcomes[outcome])
            json_object_set_new(outcomes, outcome_names[outcome],
                                json_integer((json_int_t)stats->outcomes[outcome]));
    return json_pack("{sI so sI sI sI so so}", "calls", (json_int_t)stats->calls, "outcomes", outcomes,
                     "repeated", (json_int_t)stats->repeated, "refused", (json_int_t)stats->refused,
                     "dropped", (json_int_t)stats->dropped, "queue_ms",
                     percentiles(stats->queue_us, stats->calls), "call_ms",
                     percentiles(stats->call_us, stats->calls));
}
