/* What a model request or reply (see endpoint.h) says, whatever its API, streamed or not. Pure functions. */
#pragma once

#include <jansson.h>

#include "lib/base/memory.h"

struct model_part {
    enum model_part_kind {
        MODEL_TEXT,
        MODEL_THINKING,
        MODEL_TOOL_CALL,   /* `text` holds the arguments */
        MODEL_TOOL_RESULT, /* `text` holds the output */
        MODEL_ERROR,
        MODEL_OTHER, /* an image, an embedding, an unknown item: `text` describes it */
    } kind;
    const char *role; /* "system", "user", "assistant", "tool", or whatever else the message claims */
    const char *name; /* of the tool that is called; else "" */
    const char *text; /* UTF-8, but not yet safe for a terminal or a page */
};

struct model_parts {
    struct model_part *items;
    size_t count;
};

/* Works out REPLY's "usage" from its body, and stores it there. Cached tokens count as input. */
void model_reply_count(json_t *reply, const json_t *request);

/* The model that REQUEST names, or "". */
const char *model_request_model(const json_t *request);
struct model_parts model_request_parts(struct arena *arena, const json_t *request);
struct model_parts model_reply_parts(struct arena *arena, const json_t *reply);
/* What the server says went wrong, or "". */
const char *model_reply_failure(struct arena *arena, const json_t *reply);
/* A string with \x00 for each NUL, which would hide the rest; null as ""; anything else as JSON. */
const char *model_value_text(struct arena *arena, const json_t *value);
