/*
 * The stdin of a call with `open_stdin`, which `write_stdin` feeds. A write is answered once the tool has
 * read it, so a client can tell how far its own input is used up. What the tool has read is part of a keyed
 * call's identity: a client that joins the call gives the hash of that much of its own input.
 */
#pragma once

#include <event2/event.h>
#include <sha2.h>

#include "lib/base/buffer.h"
#include "lib/db/record_key.h"
#include "lib/result/result.h"
#include "lib/rpc/server.h"

enum {
    LIVE_INPUT_WRITE_MAX = 256 << 10
};

/* Set the first three fields; zero the rest. */
struct live_input {
    const char *id;
    struct event_base *events;
    bool is_terminal; /* then `eof` is a Ctrl-D, which counts as no input, and more may follow it */
    uint64_t read;    /* by the tool */
    SHA2_CTX hash;    /* of that; valid once `read` is not 0 */
    bool ended;       /* the tool has been given the end of the input */

    bool has_pipe;
    int ends[2]; /* the first is the supervisor's stdin, or in a session the tool's, and stays open to see
                    what is left in the pipe */
    struct event *drained, *retry;

    struct buffer pending; /* the write in progress */
    size_t done, in_pipe;  /* bytes of it that the tool has read, and that are in the pipe */
    bool ends_after;
    size_t uncounted;            /* 1 if its last byte is such a Ctrl-D */
    struct live_writer *writers; /* the requests that wait for it */
};

/* Makes the pipe. Sets errno. */
int live_input_open(struct live_input *input);
/* Handles `write_stdin` for a call that is queued or running. Fails with an rpc_code. */
int live_input_write(struct live_input *input, const struct rpc_request *rpc, struct error *err);
/* The tool is gone: counts what it read last, and answers the writers. */
void live_input_finish(struct live_input *input);
/* What the store may keep to recognize the input that the tool has read. */
void live_input_digest(char out[RECORD_DIGEST_SIZE], const struct live_input *input,
                       const struct record_key *key);
/* Makes it ready for another attempt. */
void live_input_reset(struct live_input *input);

/* Handles `write_stdin` for a call that has ended. ROW has `result`, `input_digest` and `input_ended`. */
int live_input_write_ended(const json_t *row, const struct record_key *key, const struct rpc_request *rpc,
                           struct error *err);
