/* Numbers in the kernel's text files. */
#include "sandbox/limits/counters.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"

enum {
    FILE_MAX = 1 << 20 /* above a `status` file with 65,536 groups */
};

int counters_read(struct buffer *out, int dir, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);

    buffer_free(out);
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : buffer_read(out, fd, FILE_MAX);
}

/* Only at the start of a line: a process chooses its own name, but the kernel escapes a newline in it. */
const char *counters_find(const char *text, const char *key)
{
    size_t length = strlen(key);
    while (strncmp(text, key, length) != 0) {
        text = strchr(text, '\n');
        if (!text)
            return NULL;
        text++;
    }
    return text + length;
}

uint64_t counters_get(const char *text, const char *key)
{
    const char *value = counters_find(text, key);
    return value ? strtoull(value, NULL, 10) : 0;
}

uint64_t counters_column(const char *line, unsigned index)
{
    line += strspn(line, " ");
    for (; index; index--) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    return *line == '\n' ? 0 : strtoull(line, NULL, 10);
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

uint64_t counters_cpu_us(const struct rusage *usage)
{
    return microseconds(usage->ru_utime) + microseconds(usage->ru_stime);
}
