/* Recognizes images by their first and last bytes. */
#include "programs/mcp/image.h"

#include <string.h>

#include "lib/base/memory.h"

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
static const struct image_format *format_of(const struct buffer *file)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (begins_with(file, formats[i].magic) && memchr(file->data, '\0', file->length))
            return &formats[i];
    return NULL;
}

const char *image_type(const struct buffer *start)
{
    const struct image_format *format = format_of(start);
    return format ? format->type : NULL;
}

bool image_is_whole(const struct buffer *file)
{
    const struct image_format *format = format_of(file);
    if (!format)
        return false;
    if (!format->trailer) {
        const unsigned char *size = (const unsigned char *)file->data + 4;
        return file->length - 8 >=
               (size[0] | (size_t)size[1] << 8 | (size_t)size[2] << 16 | (size_t)size[3] << 24);
    }
    size_t length = strlen(format->trailer), searched = length + format->slack;
    if (searched > file->length)
        searched = file->length;
    return memmem(file->data + file->length - searched, searched, format->trailer, length) != NULL;
}
