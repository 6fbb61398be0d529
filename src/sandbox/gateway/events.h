/* libevent, as the gateway uses it: an object embeds its events, and removes them before it is freed. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

static inline void events_add_for(struct event *event, long milliseconds)
{
    event_add(event, &(struct timeval){.tv_sec = milliseconds / 1000, .tv_usec = milliseconds % 1000 * 1000});
}
