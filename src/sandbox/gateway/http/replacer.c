/* Replaces texts by others of the same length, in a string or a stream, so that no framing changes. */
#include "sandbox/gateway/http/replacer.h"

#include <string.h>

void replacer_add(struct replacer *replacer, struct arena *arena, struct replacer_pair pair)
{
    LIST_ADD(arena, replacer, pair);
    size_t place = replacer->count - 1;
    for (; place && replacer->items[place - 1].length < pair.length; place--)
        replacer->items[place] = replacer->items[place - 1];
    replacer->items[place] = pair;
    if (place == 0)
        replacer->held = arena_alloc(arena, pair.length);
}

/* Only the matches that start before LIMIT. */
static void replace(struct replacer *replacer, char *bytes, size_t length, size_t limit)
{
    for (const struct replacer_pair *pair = replacer->items; pair < replacer->items + replacer->count;
         pair++) {
        char *at = bytes;
        while ((at = memmem(at, length - (size_t)(at - bytes), pair->from, pair->length)) &&
               at < bytes + limit) {
            at = mempcpy(at, pair->to, pair->length);
            replacer->found = pair->label;
        }
    }
}

void replacer_bytes(struct replacer *replacer, char *bytes, size_t length)
{
    if (replacer->count)
        replace(replacer, bytes, length, length);
}

const char *replacer_text(struct replacer *replacer, struct arena *arena, const char *text)
{
    char *copy = arena_copy(arena, text);
    replacer_bytes(replacer, copy, strlen(copy));
    return copy;
}

/* The longest end of BYTES with which a longer text starts. To hold more would stall a stream of events. */
static size_t undecided_length(const struct replacer *replacer, const char *bytes, size_t length)
{
    size_t longest = 0;
    for (const struct replacer_pair *pair = replacer->items; pair < replacer->items + replacer->count; pair++)
        for (size_t size = pair->length <= length ? pair->length - 1 : length; size > longest; size--)
            if (memcmp(bytes + length - size, pair->from, size) == 0)
                longest = size;
    return longest;
}

void replacer_stream(struct replacer *replacer, struct evbuffer *part, bool last)
{
    if (replacer->count == 0)
        return;
    size_t length = replacer->held_length + evbuffer_get_length(part);
    AUTO_FREE char *bytes = memory_alloc(length);
    evbuffer_remove(part, mempcpy(bytes, replacer->held, replacer->held_length),
                    length - replacer->held_length);
    replacer->held_length = last ? 0 : undecided_length(replacer, bytes, length);
    size_t decided = length - replacer->held_length;
    replace(replacer, bytes, length, decided);
    memcpy(replacer->held, bytes + decided, replacer->held_length);
    evbuffer_add(part, bytes, decided);
}
