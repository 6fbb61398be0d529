/* Recognizes the kinds of image that models take: PNG, JPEG, GIF and WebP. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* The MIME type of a file that begins with START, or NULL. */
const char *image_type(const struct buffer *start);
/* Whether FILE is a complete image. After a truncated one, a model's API refuses every later turn. */
bool image_is_whole(const struct buffer *file);
