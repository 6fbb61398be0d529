/* Splits a byte stream into lines of bounded length. Blank lines are dropped. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

/* Set the first three fields; zero the rest. Free `partial` at the end. */
struct rpc_lines {
    size_t max; /* in bytes, without the newline; 0 for no limit */
    /* LINE is NULL, once, when a line passes `max`. The rest of that line is skipped. */
    void (*received)(void *owner, const char *line, size_t length);
    void *owner;
    struct buffer partial;
    bool skipping;
};

/* Consumes BYTES through the first newline, and returns how many that was. `received` may free LINES. */
size_t rpc_lines_add(struct rpc_lines *lines, const char *bytes, size_t length);
/* Consumes all of BYTES. Here and in rpc_lines_read, `received` must not free LINES. */
void rpc_lines_add_all(struct rpc_lines *lines, const char *bytes, size_t length);
/* Consumes one read(2) of FD, and returns its result. Sets errno. */
ssize_t rpc_lines_read(struct rpc_lines *lines, int fd);
/* At the end of the stream: delivers a last line that has no newline. */
void rpc_lines_end(struct rpc_lines *lines);
