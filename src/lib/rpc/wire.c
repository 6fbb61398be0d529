/* JSON-RPC, a message a line. */
#include "lib/rpc/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"

ssize_t wire_read(struct wire_reader *reader, int fd)
{
    struct buffer *bytes = &reader->bytes;
    if (reader->taken) {
        bytes->length -= reader->taken;
        memmove(bytes->data, bytes->data + reader->taken, bytes->length + 1);
        reader->searched -= reader->taken;
        reader->taken = 0;
    }
    char chunk[1 << 16];
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
    if (length > 0)
        buffer_add(bytes, chunk, (size_t)length);
    return length;
}

const char *wire_next_line(struct wire_reader *reader, size_t *length)
{
    const char *start = buffer_text(&reader->bytes), *line = start + reader->taken;
    const char *end = memchr(start + reader->searched, '\n', reader->bytes.length - reader->searched);
    reader->searched = end ? (size_t)(end + 1 - start) : reader->bytes.length;
    if (!end)
        return NULL;
    reader->taken = reader->searched;
    *length = (size_t)(end - line);
    return line;
}

bool wire_is_blank(const char *line, size_t length)
{
    return strspn(line, " \t\r") >= length;
}

json_t *wire_parse(const char *line, size_t length, json_error_t *problem)
{
    return json_loadb(line, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, problem);
}

bool wire_is_flow(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcmp(dot, WIRE_FLOW_SUFFIX) == 0;
}

bool wire_address(struct sockaddr_un *out, const char *path)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    return memccpy(out->sun_path, path, '\0', sizeof out->sun_path) != NULL;
}

int wire_listen(const char *path, mode_t mode, struct error *err)
{
    struct sockaddr_un address;
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0777 & ~mode);
    bool bound =
        fd >= 0 && wire_address(&address, path) && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) < 0)
        return error_set(err, errno, "listen on %s", path);
    return fd_take(&fd);
}

int wire_connect(const char *path, struct error *err)
{
    struct sockaddr_un address;
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || !wire_address(&address, path) ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_set(err, errno, "connect to %s", path);
    return fd_take(&fd);
}

bool wire_send(int fd, int id, const char *method, json_t *params)
{
    AUTO_JSON json_t *request =
        json_pack("{ss si ss so}", "jsonrpc", "2.0", "id", id, "method", method, "params", params);
    if (text_write_json_line(fd, request) == 0)
        return true;
    shutdown(fd, SHUT_RDWR);
    return false;
}

json_t *wire_error(json_t *id, int code, const char *message, json_t *data)
{
    return json_pack("{ss sO* s{si so so*}}", "jsonrpc", "2.0", "id", id, "error", "code", code, "message",
                     text_json(message), "data", data);
}

const char *wire_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool wire_text_is(const json_t *object, const char *key, const char *text)
{
    return json_string_length(json_object_get(object, key)) == strlen(text) &&
           strcmp(wire_text(object, key), text) == 0;
}

uint64_t wire_count(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

void wire_add_bytes(struct buffer *out, const json_t *object)
{
    if (*wire_text(object, "base64"))
        text_decode_base64(out, wire_text(object, "base64"));
    else
        buffer_add(out, wire_text(object, "text"), json_string_length(json_object_get(object, "text")));
}

void wire_add_marked_bytes(struct buffer *out, const json_t *stream)
{
    AUTO_BUFFER struct buffer kept = {0};
    wire_add_bytes(&kept, stream);
    size_t head = wire_count(stream, "head_bytes");
    if (head > kept.length)
        head = kept.length;
    buffer_add(out, buffer_text(&kept), head);
    if (json_is_true(json_object_get(stream, "truncated")))
        buffer_printf(out, "\n[the middle is left out; there were %" PRIu64 " bytes in all]\n",
                      wire_count(stream, "bytes"));
    buffer_add(out, buffer_text(&kept) + head, kept.length - head);
}

json_t *wire_bytes(const char *bytes, size_t length)
{
    bool exact;
    json_t *text = text_json_n(bytes, length, &exact);
    return json_pack("{so so*}", "text", text, "base64", exact ? NULL : text_base64(bytes, length));
}
