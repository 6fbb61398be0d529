/*
 * All that a call prints, if it has a key or a session or is in the background. A stream is held in
 * memory while it is short, and then in the file STATE/output/ID.stdout or ID.stderr. The file outlasts the
 * call only if the result lacks part of the stream. An offset in the stream is the same offset in the file,
 * so where the oldest part has been given up, the file starts with a hole.
 */
#pragma once

#include "lib/rpc/output.h"

/* Set the first four fields; zero the rest. */
struct kept_output {
    const char *state, *id;
    uint64_t limit;    /* of each stream; 0 keeps nothing */
    bool keeps_newest; /* of a stream that passes the limit, which is otherwise dropped whole */
    struct kept_stream {
        uint64_t bytes; /* that were added, kept or not */
        uint64_t first; /* the offset from which they are kept */
        struct buffer start;
        bool has_file, is_lost;
        int file;
    } streams[OUTPUT_STREAMS];
};

/* A stream that cannot be written is dropped whole. The call goes on. */
void kept_output_add(struct kept_output *output, size_t stream, const char *bytes, size_t length);
/* Syncs the files that are needed beside RESULT, and returns their size. Drops the rest, unless more may
 * come. */
uint64_t kept_output_save(struct kept_output *output, const json_t *result, bool expects_more);
/* Leaves the files as they are. */
void kept_output_close(struct kept_output *output);
void kept_output_remove(const char *state, const char *id);
/* How much the files of the call ID hold. */
uint64_t kept_output_stored_size(const char *state, const char *id);

/* An answer to `read_output`, or NULL with an rpc_code: for a running call, and for an ended one of at least
 * TOTAL bytes. */
json_t *kept_output_read(const struct kept_output *output, size_t stream, uint64_t offset, struct error *err);
json_t *kept_output_read_ended(const char *state, const json_t *result, size_t stream, uint64_t offset,
                               uint64_t total, struct error *err);
