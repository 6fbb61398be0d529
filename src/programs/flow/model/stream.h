/* Server-sent events, as the model APIs use them. */
#pragma once

#include "programs/flow/model/message.h"

enum stream_state {
    STREAM_OPEN,
    STREAM_ENDED,  /* the content is complete; only usage and "[DONE]" may follow */
    STREAM_FAILED, /* the server gave up */
};

/* How many of BYTES lead up to the end of the first empty line; 0 if there is none. */
size_t stream_event_length(const char *bytes, size_t length);
/* The data of one event: its JSON, true for "[DONE]", else NULL. */
json_t *stream_event_data(const char *bytes, size_t length);
/* The state of a stream that was in STATE, after an event with DATA. */
enum stream_state stream_advance(enum stream_state state, const json_t *data);
/* Appends an event with DATA, which it takes, named after DATA's "type" if it has one. */
void stream_add_event(struct buffer *out, json_t *data);

/* The body that REPLY has, or would have had without streaming. NULL unless that is JSON. */
json_t *stream_to_json(const json_t *reply);
/* The reverse: appends the events that make up BODY. */
void stream_from_json(struct buffer *out, const json_t *request, json_t *body);
