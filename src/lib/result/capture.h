/* Keeps the head and the tail of a stream, within a limit. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/buffer.h"

enum {
    OUTPUT_STREAMS = 2
};

extern const char *const output_names[OUTPUT_STREAMS];

/* Set `limit`; zero the rest. */
struct capture {
    uint64_t limit;
    uint64_t total;
    struct buffer kept; /* the head, then the tail as a ring */
    size_t oldest;      /* where in the ring the oldest byte is */
};

void capture_add(struct capture *capture, const char *bytes, size_t length);
/* The result's `stdout` or `stderr`. Without TEXT, only the size. */
json_t *capture_to_json(const struct capture *capture, bool text);
void capture_free(struct capture *capture);
