/* Recognizes the kinds of image that models take: PNG, JPEG, GIF and WebP. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* The MIME type of a file that begins with START, or NULL. */
const char *image_type(const struct buffer *start);
/* Whether FILE is such an image and has its end. A model's API refuses each later turn for one that is cut.
 */
bool image_is_whole(const struct buffer *file);
