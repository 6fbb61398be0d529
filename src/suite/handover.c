/* A document that a child has left in a file for its parent. */
#include "suite/handover.h"

#include <stdint.h>
#include <unistd.h>

#include "base/buffer.h"

json_t *handover_read(int file)
{
    AUTO_BUFFER struct buffer text = {0};
    if (lseek(file, 0, SEEK_SET) < 0 || buffer_read(&text, file, INT32_MAX) < 0)
        return NULL;
    return json_loadb(buffer_text(&text), text.length, JSON_ALLOW_NUL, NULL);
}
