/*
 * Sends the stdin of `tooljail call` by `write_stdin`, one request at a time. Where the tool has read more
 * than this client sent, as in a call that it has joined, it skips that much of its own input, and has the
 * service compare the hash.
 */
#pragma once

#include <jansson.h>
#include <sha2.h>

#include "programs/tooljail/call_input.h"

/* Set the first two fields; zero the rest. */
struct call_feed {
    struct call_input *input; /* NULL if the request has all of it */
    const char *key;          /* or "" */
    char id[32];              /* of the attempt that is fed, or "" */
    uint64_t position;        /* how far `hash` goes, and the input is used up */
    uint64_t target;          /* how far the tool has read */
    SHA2_CTX hash;
    bool is_waiting;  /* for an answer */
    bool is_checked;  /* the service agrees that the input up to `target` is the call's */
    bool is_open;     /* the tool can take more */
    bool has_ended;   /* it was given the end of its input, at `target` */
    bool needs_stdin; /* call_feed_step has to wait until stdin is readable */
};

/* For each new connection. */
void call_feed_restart(struct call_feed *feed);
/* The service has named the call's current attempt. */
void call_feed_follow(struct call_feed *feed, const char *id);
void call_feed_handle_answer(struct call_feed *feed, const json_t *answer);
void call_feed_handle_result(struct call_feed *feed, const json_t *result);
/* Never blocks. Sets *PARAMS if there is a `write_stdin` to send. */
int call_feed_step(struct call_feed *feed, json_t **params, struct error *err);
/* Whether the call's result may be believed, and nothing more is to be taken from stdin. */
bool call_feed_is_complete(const struct call_feed *feed);
