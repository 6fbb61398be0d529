/* The tool read_file: a part of a file, or a whole image. */
#include <inttypes.h>
#include <sys/param.h>

#include "programs/mcp/summary.h"
#include "programs/mcp/tools.h"

enum {
    PART_BYTES = 256 << 10,
    IMAGE_BYTES = 3750000, /* 5 MB in base64, the most that some models take */
};

static const double furthest_offset = 1e18;

/* The kinds of image that models take, by their first and last bytes. */
static const struct image_format {
    const char *type;
    const char *magic;   /* '?' is any byte */
    const char *trailer; /* or NULL: the header has the size, as in RIFF */
    size_t slack;        /* how many bytes may follow the trailer */
} formats[] = {
    {"image/png", "\x89PNG\r\n\x1a\n????IHDR", "IEND\xae\x42\x60\x82", 4096},
    {"image/jpeg", "\xff\xd8\xff", "\xff\xd9", 1 << 30}, /* Cameras append whole videos. */
    {"image/gif", "GIF87a", ";", 0},
    {"image/gif", "GIF89a", ";", 0},
    {"image/webp", "RIFF????WEBPVP8", NULL, 0},
};

static bool begins_with(const struct buffer *file, const char *magic)
{
    for (size_t i = 0; magic[i]; i++)
        if (i == file->length || (magic[i] != '?' && magic[i] != file->data[i]))
            return false;
    return true;
}

/* Each has a NUL in its header, and a text that starts with "GIF89a" has none. */
static const struct image_format *image_format_of(const struct buffer *file)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (begins_with(file, formats[i].magic) && memchr(file->data, '\0', file->length))
            return &formats[i];
    return NULL;
}

/* After a truncated image, a model's API refuses every later turn. */
static bool image_is_whole(const struct buffer *file, const struct image_format *format)
{
    if (!format->trailer) {
        const unsigned char *size = (const unsigned char *)file->data + 4;
        return file->length - 8 >=
               (size[0] | (size_t)size[1] << 8 | (size_t)size[2] << 16 | (size_t)size[3] << 24);
    }
    size_t length = strlen(format->trailer), searched = MIN(length + format->slack, file->length);
    return memmem(file->data + file->length - searched, searched, format->trailer, length) != NULL;
}

static json_t *translate(const json_t *arguments)
{
    double offset = json_number_value(json_object_get(arguments, "offset"));
    double length = json_number_value(json_object_get(arguments, "length"));
    if (length < 1 || length > PART_BYTES)
        length = PART_BYTES;
    return json_pack("{sO sI sI}", "path", json_object_get(arguments, "path"), "offset",
                     (json_int_t)MIN(offset, furthest_offset), "length", (json_int_t)length);
}

static bool wants_bytes(const json_t *arguments)
{
    return json_object_get(arguments, "offset") || json_object_get(arguments, "length");
}

static bool fetch_whole_image(json_t *params, const json_t *arguments, const struct rpc_reply *reply)
{
    uint64_t size = member_count(reply->result, "size");
    if (wants_bytes(arguments) || size <= member_count(params, "length") || size > IMAGE_BYTES)
        return false;
    AUTO_BUFFER struct buffer start = {0};
    member_add_bytes(&start, reply->result);
    return image_format_of(&start) && json_object_set_new(params, "length", json_integer(IMAGE_BYTES)) == 0;
}

/* With no structure, which some hosts would show a model in the image's place. */
static json_t *present_image(const struct buffer *file, const struct image_format *format,
                             const json_t *result)
{
    uint64_t size = member_count(result, "size");
    AUTO_BUFFER struct buffer text = {0};
    if (size <= IMAGE_BYTES && image_is_whole(file, format))
        return json_pack("{s[{ss sO ss}]}", "content", "type", "image", "data",
                         json_object_get(result, "base64"), "mimeType", format->type);
    buffer_printf(&text, "This %s of %" PRIu64 " bytes ", format->type, size);
    if (size > IMAGE_BYTES)
        buffer_printf(&text, "is too large to show; make a copy of up to %d bytes with a command.",
                      IMAGE_BYTES);
    else
        buffer_add_text(&text, "is cut short or damaged, and cannot be shown.");
    buffer_add_text(&text, " For its bytes, give an offset.");
    return tools_failure(text.data);
}

static json_t *present_part(const struct buffer *file, const json_t *params, const json_t *result)
{
    uint64_t size = member_count(result, "size"), offset = member_count(params, "offset");
    size_t length = MIN(file->length, PART_BYTES);
    /* The size was taken before the read, and a file can grow meanwhile. */
    bool has_more =
        file->length >= MIN(member_count(params, "length"), PART_BYTES) && offset + length != size;
    if (length)
        size = MAX(size, offset + length);
    /* A cut inside a character would spoil both parts. */
    size_t unfinished = text_unfinished(buffer_text(file), length);
    if (has_more && unfinished < length)
        length -= unfinished;
    json_t *part = member_pack_bytes(buffer_text(file), length);
    json_object_set_new(part, "bytes", json_integer((json_int_t)size));
    AUTO_BUFFER struct buffer note = {0};
    if (json_object_get(part, "base64"))
        buffer_add_text(&note, "\nThis is not UTF-8, so some bytes are shown as U+FFFD.");
    if (has_more) {
        json_object_set_new(part, "next_offset", json_integer((json_int_t)offset + (json_int_t)length));
        buffer_printf(&note, "\nThe file has %" PRIu64 " bytes; read on with offset %" PRIu64 ".", size,
                      offset + length);
    } else if (!length) {
        buffer_printf(&note, "\nThe file has %" PRIu64 " bytes, so there is nothing to read there.", size);
    }
    if (image_format_of(file) && offset == 0)
        buffer_add_text(&note, "\nIt is an image: to see it, give neither offset nor length.");
    summary_add_effects(&note, result);
    json_t *content = json_pack("[{ss sO}]", "type", "text", "text", json_object_get(part, "text"));
    if (note.length) {
        json_object_set_new(part, "summary", text_json(note.data + 1));
        json_array_append_new(content,
                              json_pack("{ss sO}", "type", "text", "text", json_object_get(part, "summary")));
    }
    return json_pack("{so so}", "content", content, "structuredContent", part);
}

static json_t *present(const json_t *arguments, const json_t *params, json_t *result)
{
    if (!tools_succeeded(result))
        return tools_transfer_failure(result);
    AUTO_BUFFER struct buffer file = {0};
    member_add_bytes(&file, result);
    const struct image_format *format = image_format_of(&file);
    if (format && !wants_bytes(arguments))
        return present_image(&file, format, result);
    return present_part(&file, params, result);
}

static const struct tool_argument arguments[] = {
    {"path", "path", true, "Relative to the workdir."},
    {"offset", "number", false, "The byte to start at. Leave it out for an image."},
    {"length", "number", false, "The most bytes to read. Leave it out for an image."},
    {0},
};

/* An outputSchema would make every result have a structure, an image's too. */
const struct mcp_tool tool_read_file = {
    .name = "read_file",
    .description =
        "Read a file in the workdir, up to 256 KiB at a time, under the jail's policy. A PNG, JPEG, GIF "
        "or WebP file is shown as an image.",
    .session_description =
        "Read any file that a command could, up to 256 KiB at a time. A PNG, JPEG, GIF or WebP file is shown "
        "as an image.",
    .arguments = arguments,
    .read_only = true,
    .method = "get_file",
    .translate = translate,
    .revise = fetch_whole_image,
    .present = present,
};
