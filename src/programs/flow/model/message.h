/* The JSON forms of a request and a reply (see endpoint.h): making them, and taking them apart. */
#pragma once

#include "lib/base/member.h"
#include "lib/base/memory.h"

#define MODEL_JSON_TYPE "application/json"
#define MODEL_STREAM_TYPE "text/event-stream"

/* The three APIs whose bodies and streams are known here. */
enum model_dialect {
    DIALECT_CHAT,      /* OpenAI's chat completions */
    DIALECT_RESPONSES, /* OpenAI's responses */
    DIALECT_MESSAGES,  /* Anthropic's messages */
    DIALECT_OTHER,
};

enum model_dialect message_dialect(const json_t *request);

/* A body or an event's data, or NULL. ERROR may be NULL. */
json_t *message_parse(const char *bytes, size_t length, json_error_t *error);
json_t *message_reply(int status, const char *content_type, const char *body, size_t length);
/* An error, in a form that the SDKs of both APIs read. */
json_t *message_error_reply(int status, const char *text);
/* Appends the exact bytes of REPLY's body. */
void message_add_body(struct buffer *out, const json_t *reply);
bool message_is_stream(const char *content_type);
