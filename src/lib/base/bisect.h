/* Binary search for a position, where bsearch(3) finds only some equal item. */
#pragma once

#include <stddef.h>

/* The index of the first of the sorted ITEMS that is not before KEY, or COUNT. Arguments as for bsearch. */
static inline size_t bisect_left(const void *key, const void *items, size_t count, size_t size,
                                 int (*compare)(const void *key, const void *item))
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(key, (const char *)items + middle * size) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
