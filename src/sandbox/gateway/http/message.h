/*
 * HTTP/1 messages, read strictly and written anew. Nothing is passed on as it came, so the remote side cannot
 * find the end of a message anywhere but where the gateway did.
 */
#pragma once

#include <event2/buffer.h>

#include "lib/policy/policy.h"

struct head {
    const char *method, *target; /* of a request */
    unsigned status;             /* of a response, as is the next */
    const char *reason;
    struct variable_list headers;
    bool is_http10; /* HTTP/1.0 */
    bool last;      /* on its connection */
    bool chunked;   /* its body */
};

enum read_result {
    READ_NONE, /* more bytes are needed */
    READ_HEAD,
    READ_BODY,
    READ_END,
    READ_ERROR
};

struct http_reader;

struct http_reader *http_reader_create(void);
/* Begins a message: a request, or else the response to a request with REQUEST_METHOD. */
void http_reader_start(struct http_reader *reader, const char *request_method);
/* Reads on from IN, and appends any bytes of the body to BODY. ENDED: IN will get no more. */
enum read_result http_reader_next(struct http_reader *reader, struct evbuffer *in, bool ended,
                                  struct evbuffer *body);
/* From READ_HEAD until the next http_reader_start. */
const struct head *http_reader_head(const struct http_reader *reader);
/* The reason for READ_ERROR. */
const char *http_reader_error(const struct http_reader *reader);
/* Whether that was for more than a truncated message. */
bool http_reader_found_malformed(const struct http_reader *reader);
void http_reader_free(struct http_reader *reader);

/* The value of the first header NAME, or NULL. */
const char *head_get(const struct head *head, const char *name);
size_t head_count(const struct head *head, const char *name);
void head_remove(struct head *head, const char *name);
/* Puts NAME last, in place of any that were there. The texts must last as long as HEAD. */
void head_set(struct head *head, struct arena *arena, const char *name, const char *value);
/* A copy without the headers that are about one connection. */
struct head head_for_next_hop(struct arena *arena, const struct head *head);
/* Whether the response to a request with METHOD can have a body. */
bool head_has_body(const struct head *response, const char *method);
const char *head_usual_reason(unsigned status);

/* As HTTP/1.1, with the headers that `last` and `chunked` call for. */
void head_write(struct evbuffer *out, const struct head *head);
/* Moves all of BODY to OUT. END: the message has no more. */
void body_write(struct evbuffer *out, struct evbuffer *body, bool chunked, bool end);
