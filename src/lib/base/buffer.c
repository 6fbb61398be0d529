/* A growable byte buffer. */
#include "lib/base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/memory.h"

/* Makes the buffer LENGTH bytes longer, and returns where they go. */
static char *extend(struct buffer *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;
    if (!buffer->data || needed > buffer->capacity) {
        buffer->capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
        buffer->data = memory_resize(buffer->data, buffer->capacity);
    }
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
    return buffer->data + buffer->length - length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length)
        memcpy(extend(buffer, length), bytes, length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = memory_format(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

int buffer_read(struct buffer *buffer, int fd, size_t limit)
{
    char chunk[8192];
    ssize_t length;
    while ((length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) > 0) {
        if (buffer->length + (size_t)length > limit)
            return error_errno(EFBIG);
        buffer_add(buffer, chunk, (size_t)length);
    }
    return (int)length;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
