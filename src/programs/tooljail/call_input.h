/*
 * The stdin of `tooljail call`. A file or a pipe is peeked at, and then consumed only as
 * far as the tool has read it. Anything else is read ahead, as `run` does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

enum {
    CALL_INPUT_WHOLE_MIB = 8, /* in base64, and with the rest of the request, it fits the service's line */
    CALL_INPUT_QUIET_MS = 4000
};

enum call_input_kind {
    CALL_INPUT_NONE, /* /dev/null, or a terminal */
    CALL_INPUT_FILE,
    CALL_INPUT_PIPE,
    CALL_INPUT_OTHER
};

/* Offsets count from where stdin stood at the start. */
struct call_input {
    enum call_input_kind kind;
    struct buffer seen; /* the bytes from `first` on, as far as they are known */
    uint64_t first;
    uint64_t consumed; /* out of stdin */
    bool has_ended;    /* nothing follows `seen` */
    bool is_full;      /* the pipe's writer cannot go on until some is taken */
    int error;         /* of a read; kept, since the next read could look like EOF */
    int copy[2];       /* a pipe for tee(2), or -1 */
};

void call_input_open(struct call_input *out);
void call_input_close(struct call_input *input);

/*
 * Points *BYTES at the input from OFFSET, which is at most the end of `seen`, and returns how much there is:
 * 0 at its end. Never blocks, and fails with `error`, or without one if stdin has to become readable first.
 */
ssize_t call_input_peek(struct call_input *input, uint64_t offset, const char **bytes);
/* Consumes stdin as far as OFFSET, within `seen`. */
void call_input_consume(struct call_input *input, uint64_t offset);
/* Frees `seen` if OFFSET is its end and it is longer than KEEP. */
void call_input_trim(struct call_input *input, uint64_t offset, size_t keep);

/* Fails with the cause of `error`, and no code. */
int call_input_fail(const struct call_input *input, struct error *err);
/* For a wait that has lasted CALL_INPUT_QUIET_MS. */
void call_input_report_waiting(void);

/* Whether all the input reaches `seen` within TIMEOUT_MS, and fits a request. Consumes no file or pipe. */
bool call_input_peek_all(struct call_input *input, int timeout_ms);
/* Gets all of the input into `seen`, however long that takes. A pipe that fills is used up for it. */
int call_input_read_all(struct call_input *input, struct error *err);
