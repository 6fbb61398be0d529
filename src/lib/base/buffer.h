/* A growable byte buffer, NUL-terminated once anything was added. A zeroed buffer is empty. */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

struct buffer {
    char *data;
    size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* The contents as a string; "" for an empty buffer. */
const char *buffer_text(const struct buffer *buffer);
/* Appends all of FD. Fails with EFBIG as soon as the buffer would hold more than LIMIT bytes. Sets errno. */
int buffer_read(struct buffer *buffer, int fd, size_t limit);
void buffer_free(struct buffer *buffer);
