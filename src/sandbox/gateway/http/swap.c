/* Replaces texts by others of the same length, in a string or a stream, so that no framing changes. */
#include "sandbox/gateway/http/swap.h"

#include <string.h>

void swap_add(struct swap *swap, struct arena *arena, struct swap_pair pair)
{
    LIST_ADD(arena, swap, pair);
    size_t place = swap->count - 1;
    for (; place && swap->items[place - 1].length < pair.length; place--)
        swap->items[place] = swap->items[place - 1];
    swap->items[place] = pair;
    if (place == 0)
        swap->held = arena_alloc(arena, pair.length);
}

/* Only the matches that start before LIMIT. */
static void replace(struct swap *swap, char *bytes, size_t length, size_t limit)
{
    for (const struct swap_pair *pair = swap->items; pair < swap->items + swap->count; pair++) {
        char *at = bytes;
        while ((at = memmem(at, length - (size_t)(at - bytes), pair->from, pair->length)) &&
               at < bytes + limit) {
            at = mempcpy(at, pair->to, pair->length);
            swap->found = pair->label;
        }
    }
}

void swap_bytes(struct swap *swap, char *bytes, size_t length)
{
    if (swap->count)
        replace(swap, bytes, length, length);
}

const char *swap_text(struct swap *swap, struct arena *arena, const char *text)
{
    char *copy = arena_copy(arena, text);
    swap_bytes(swap, copy, strlen(copy));
    return copy;
}

/* The longest end of BYTES with which a longer text starts. To hold more would stall a stream of events. */
static size_t undecided_length(const struct swap *swap, const char *bytes, size_t length)
{
    size_t longest = 0;
    for (const struct swap_pair *pair = swap->items; pair < swap->items + swap->count; pair++)
        for (size_t size = pair->length <= length ? pair->length - 1 : length; size > longest; size--)
            if (memcmp(bytes + length - size, pair->from, size) == 0)
                longest = size;
    return longest;
}

void swap_stream(struct swap *swap, struct evbuffer *part, bool last)
{
    if (swap->count == 0)
        return;
    size_t length = swap->held_length + evbuffer_get_length(part);
    AUTO_FREE char *bytes = memory_alloc(length);
    evbuffer_remove(part, mempcpy(bytes, swap->held, swap->held_length), length - swap->held_length);
    swap->held_length = last ? 0 : undecided_length(swap, bytes, length);
    size_t decided = length - swap->held_length;
    replace(swap, bytes, length, decided);
    memcpy(swap->held, bytes + decided, swap->held_length);
    evbuffer_add(part, bytes, decided);
}
