/* The events of one call, as JSON lines. */
#include "sandbox/supervisor/events.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

bool events_write(struct events *events, const char *type, json_t *fields)
{
    if (events->fd < 0 && !events->sink) {
        json_decref(fields);
        return true;
    }
    char time[TIMESTAMP_SIZE];
    AUTO_JSON json_t *event =
        json_pack("{ss ss ss}", "id", events->id, "time", clock_format(time, clock_unix_ms()), "type", type);
    json_object_update_new(event, fields);
    if (events->sink)
        return events->sink(events->owner, event);
    /* One write, so that the lines of calls that share a log do not mix. */
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, event);
    pthread_mutex_lock(&events->lock);
    bool written = fd_write_all(events->fd, line.data, line.length) == 0;
    if (!written)
        events->error = errno;
    pthread_mutex_unlock(&events->lock);
    return written;
}
