/* A recording's JSON, its fields and its bodies, in all the forms that programs write them in. */
#include "sandbox/gateway/http/har_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <linux/openat2.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/fd.h"

enum {
    ESCAPE_LENGTH = 6, /* \uD83D */
    PARSE_FLAGS = JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL
};

static bool starts_with(const struct buffer *text, const char *bytes)
{
    return strncmp(buffer_text(text), bytes, strlen(bytes)) == 0;
}

/* PowerShell saves text so. TEXT stays as it is unless all of it converts. */
static void convert_utf16(struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    size_t size = text->length / 2 * 3 + 1, room = size - 1, left = text->length;
    char *converted = memory_alloc(size), *out = converted, *in = text->data;
    struct buffer dropped = {converted, 0, size};
    if (iconv(converter, &in, &left, &out, &room) != (size_t)-1) {
        dropped = *text;
        *text = (struct buffer){converted, (size_t)(out - converted), size};
    }
    buffer_free(&dropped);
    iconv_close(converter);
}

/* Whether AT is the escape of half a surrogate pair, whose second digit is one of SECOND. */
static bool is_half(const char *at, const char *second)
{
    return strncmp(at, "\\u", 2) == 0 && (at[2] == 'd' || at[2] == 'D') && at[3] && strchr(second, at[3]) &&
           at[4] && at[5];
}

/* JavaScript writes half a pair where it has cut a string, and jansson refuses the file for it. */
static void repair_escapes(struct buffer *text)
{
    static const char high[] = "89abAB", low[] = "cdefCDEF";
    for (char *at = text->data; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (is_half(at, high) && is_half(at + ESCAPE_LENGTH, low))
            at += ESCAPE_LENGTH;
        else if (is_half(at, high) || is_half(at, low))
            memset(at + 2, 'f', ESCAPE_LENGTH - 2);
    }
}

static void repair_bytes(struct buffer *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    bool exact;
    AUTO_JSON json_t *characters = text_json_n(text->data, text->length, &exact);
    if (exact)
        return;
    buffer_free(text);
    buffer_add(text, json_string_value(characters), json_string_length(characters));
    for (char *at = text->data; (at = strstr(at, replacement));)
        at = mempcpy(at, HAR_REPAIR, strlen(HAR_REPAIR));
}

json_t *har_parse(int fd, bool *repaired, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (buffer_read(&text, fd, HAR_LIMIT) < 0) {
        error_format(err, errno, "read it, up to %d MiB", HAR_LIMIT >> 20);
        return NULL;
    }
    if (starts_with(&text, "PK\3\4") || starts_with(&text, "\x1f\x8b")) {
        error_format(err, 0, "it is compressed; unpack it, and name the .har file");
        return NULL;
    }
    if (starts_with(&text, "\xff\xfe") || starts_with(&text, "\xfe\xff"))
        convert_utf16(&text);
    json_error_t error;
    json_t *document = text_parse_json_file(buffer_text(&text), text.length, PARSE_FLAGS, &error);
    *repaired = !document && text.length;
    if (*repaired) {
        repair_escapes(&text);
        repair_bytes(&text);
        document = text_parse_json_file(text.data, text.length, PARSE_FLAGS, &error);
    }
    if (!document)
        error_format(err, 0, "it is not JSON: line %d: %s", error.line, error.text);
    return document;
}

const char *har_text(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    const char *text = json_string_value(member);
    return text && strlen(text) == json_string_length(member) ? text : "";
}

double har_number(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    if (json_is_number(member))
        return json_number_value(member);
    const char *text = har_text(object, key);
    return *text && !text[strspn(text, "0123456789")] ? strtod(text, NULL) : -1;
}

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

/* Text, base64, or a file that Playwright has put beside the recording. */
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
