/* Splits a byte stream into lines of bounded length. */
#include "lib/rpc/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

size_t rpc_lines_add(struct rpc_lines *lines, const char *bytes, size_t length)
{
    const char *newline = memchr(bytes, '\n', length);
    size_t content = newline ? (size_t)(newline - bytes) : length;
    if (lines->skipping) {
        lines->skipping = !newline;
    } else if (lines->max && lines->partial.length + content > lines->max) {
        buffer_free(&lines->partial);
        lines->skipping = !newline;
        lines->received(lines->owner, NULL, 0);
    } else {
        buffer_add(&lines->partial, bytes, content);
        if (newline)
            rpc_lines_end(lines);
    }
    return newline ? content + 1 : content;
}

void rpc_lines_add_all(struct rpc_lines *lines, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;)
        done += rpc_lines_add(lines, bytes + done, length - done);
}

ssize_t rpc_lines_read(struct rpc_lines *lines, int fd)
{
    char chunk[1 << 16];
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
    if (length > 0)
        rpc_lines_add_all(lines, chunk, (size_t)length);
    return length;
}

void rpc_lines_end(struct rpc_lines *lines)
{
    AUTO_BUFFER struct buffer line = lines->partial;
    lines->partial = (struct buffer){0};
    if (strspn(buffer_text(&line), " \t\r") < line.length)
        lines->received(lines->owner, line.data, line.length);
}
