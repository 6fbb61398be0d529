/* A body in a recording: text, base64, or a file that Playwright has put beside it. */
#include "sandbox/gateway/http/har_reader.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <openssl/sha.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/fd.h"

static struct har_body kept(struct har_reader *reader, const char *bytes, size_t length)
{
    return (struct har_body){.bytes = arena_copy_n(reader->arena, bytes, length), .length = length};
}

/*
 * A jail may have written the recording, to have a hidden file served to the next. So an attachment must be
 * named as Playwright names them, by a SHA-1, and no link may lead to it.
 */
static int open_attachment(const struct har_reader *reader, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t digits = strspn(name, "0123456789abcdef");
    if (digits != (size_t)2 * SHA_DIGEST_LENGTH || name[digits] != '.')
        return -1;
    AUTO_FD int fd = fd_open(reader->directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY,
                             RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1)
        return -1;
    return fd_take(&fd);
}

static struct har_body read_attachment(struct har_reader *reader, const char *path)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (reader->directory < 0)
        return (struct har_body){.error = "the body is a _file, which could be one that the policy hides; "
                                          "move the recording and its files to a directory of their own"};
    AUTO_FD int fd = open_attachment(reader, path);
    if (fd < 0)
        return (struct har_body){
            .error =
                "the body is a _file, which must be a regular file beside or beneath the recording, with no "
                "link to it, and with the name that Playwright gave it"};
    int result = buffer_read(&bytes, fd, HAR_LIMIT - MIN(reader->attached_bytes, HAR_LIMIT));
    reader->attached_bytes += bytes.length;
    if (result < 0)
        return (struct har_body){
            .error = "the body is a _file that cannot be read, or past 512 MiB of such files"};
    return kept(reader, buffer_text(&bytes), bytes.length);
}

/* Many entries may share one. */
static struct har_body find_attachment(struct har_reader *reader, const char *path)
{
    if (!json_object_get(reader->attached, path)) {
        struct har_body body = read_attachment(reader, path);
        json_object_set_new(reader->attached, path, json_integer((json_int_t)reader->attachments.count));
        LIST_ADD(reader->arena, &reader->attachments, body);
    }
    return reader->attachments.items[json_integer_value(json_object_get(reader->attached, path))];
}

/* Some leave out the padding. */
static struct har_body decode_base64(struct har_reader *reader, const char *text)
{
    AUTO_BUFFER struct buffer padded = {0}, bytes = {0};
    buffer_add_text(&padded, text);
    for (int added = 0; *text && added <= 2; added++, buffer_add_text(&padded, "="))
        if (text_decode_base64(&bytes, padded.data))
            return kept(reader, buffer_text(&bytes), bytes.length);
    return (struct har_body){.error = "the recording gives the body as base64, which it is not"};
}

struct har_body har_read_body(struct har_reader *reader, const json_t *holder)
{
    const json_t *text = json_object_get(holder, "text");
    size_t length = json_string_length(text);
    const char *encoding = har_text(holder, json_object_get(holder, "encoding") ? "encoding" : "_encoding");
    if (!length && *har_text(holder, "_file"))
        return find_attachment(reader, har_text(holder, "_file"));
    if (!json_is_string(text))
        return (struct har_body){0};
    if (length && strcasecmp(encoding, "base64") == 0)
        return decode_base64(reader, har_text(holder, "text"));
    /* _isBinary is Polly.JS's, for a list of pieces in hexadecimal. */
    if ((length && *encoding && strncasecmp(encoding, "utf", strlen("utf")) != 0) ||
        json_is_true(json_object_get(holder, "_isBinary")))
        return (struct har_body){.error = "the recording has the body in an encoding other than base64"};
    if (reader->repaired && memmem(json_string_value(text), length, HAR_REPAIR, strlen(HAR_REPAIR)))
        return (struct har_body){.error = "the recording has the body as text, which is not valid Unicode"};
    struct har_body body = kept(reader, json_string_value(text), length);
    body.is_text = true;
    return body;
}
