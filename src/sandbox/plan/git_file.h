/* Opens files of a repository, where a jail may have left a FIFO or a link under any name. All set errno. */
#pragma once

#include "lib/base/buffer.h"

/* Reopens the O_PATH descriptor FILE with FLAGS. Fails with EINVAL unless it is a regular file. */
int git_file_reopen(int file, int flags);
/* Appends all of that file. Fails with EFBIG past LIMIT bytes. */
int git_file_read(struct buffer *out, int file, size_t limit);
