/*
 * All that a keyed call prints, for a client that joins it or comes back for its result. A stream is held in
 * memory while it is short, and then in the file STATE/output/ID.stdout or ID.stderr. The file outlasts the
 * call only if the result lacks part of the stream.
 */
#pragma once

#include "lib/rpc/output.h"

/* Set the first three fields; zero the rest. */
struct kept_output {
    const char *state, *id;
    uint64_t limit; /* of each stream; 0 keeps nothing */
    struct kept_stream {
        uint64_t bytes; /* that were added, kept or not */
        struct buffer start;
        bool has_file, is_lost;
        int file;
    } streams[OUTPUT_STREAMS];
};

/* A stream that passes the limit, or cannot be written, is dropped whole. The call goes on. */
void kept_output_add(struct kept_output *output, size_t stream, const char *bytes, size_t length);
/* The call has ended with RESULT. Syncs the files that are needed, and returns their size. */
uint64_t kept_output_finish(struct kept_output *output, const json_t *result);
/* Leaves the files as they are. */
void kept_output_close(struct kept_output *output);
void kept_output_remove(const char *state, const char *id);

/* An answer to `read_output`, or NULL with an rpc_code: for a running call, and for an ended one. */
json_t *kept_output_read(const struct kept_output *output, size_t stream, uint64_t offset, struct error *err);
json_t *kept_output_read_ended(const char *state, const json_t *result, size_t stream, uint64_t offset,
                               struct error *err);
