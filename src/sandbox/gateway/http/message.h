/*
 * HTTP/1 messages, read strictly and written anew. Nothing is passed on as it came, so the far side cannot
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
    bool old;     /* HTTP/1.0 */
    bool last;    /* on its connection */
    bool chunked; /* its body */
};

enum piece {
    PIECE_NONE, /* more bytes are needed */
    PIECE_HEAD,
    PIECE_BODY,
    PIECE_END,
    PIECE_BAD
};

struct reader;

struct reader *reader_create(void);
/* Begins a message: a request, or else the response to a request with the method ANSWERS. */
void reader_start(struct reader *reader, const char *answers);
/* Takes the next piece from IN, and appends to BODY what it has of that. ENDED: IN will get no more. */
enum piece reader_next(struct reader *reader, struct evbuffer *in, bool ended, struct evbuffer *body);
/* From PIECE_HEAD until the next reader_start. */
const struct head *reader_head(const struct reader *reader);
/* Why the piece was bad. */
const char *reader_fault(const struct reader *reader);
/* Whether a piece was bad for more than ending too soon. */
bool reader_found_malformed(const struct reader *reader);
void reader_free(struct reader *reader);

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
