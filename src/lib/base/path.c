/* Paths as text. */
#include "lib/base/path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool path_within(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return length == 1 || (strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/'));
}

char *path_join(struct arena *arena, const char *directory, const char *name)
{
    if (name[0] == '/')
        return arena_copy(arena, name);
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    char *joined = arena_alloc(arena, length + strlen(name) + 2);
    stpcpy(stpcpy(mempcpy(joined, directory, length), "/"), name);
    return joined;
}

char *path_parent(char out[PATH_MAX], const char *path)
{
    ptrdiff_t slash = path_name(path) - path - 1;
    size_t length = slash < 1 ? 1 : (size_t)slash;
    *(char *)mempcpy(out, path, strnlen(path, MIN(length, PATH_MAX - 1))) = '\0';
    return out;
}

bool path_to_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_clean(char *path)
{
    char *out = path;
    for (const char *name = path; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        if (length == 2 && name[0] == '.' && name[1] == '.') {
            while (out > path && *--out != '/')
                continue;
        } else if (length != 1 || name[0] != '.') {
            *out++ = '/';
            memmove(out, name, length);
            out += length;
        }
        name += length;
    }
    if (out == path)
        *out++ = '/';
    *out = '\0';
    return path;
}

static int rank(char c)
{
    if (c == '/')
        return 1;
    return c ? (unsigned char)c + 1 : 0;
}

int path_compare(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return rank(*a) - rank(*b);
}

static int by_path(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

void path_sort(void *items, size_t count, size_t size)
{
    if (count)
        qsort(items, count, size, by_path);
}

void *path_find(const void *items, size_t count, size_t size, const char *path)
{
    return count ? bsearch(&path, items, count, size, by_path) : NULL;
}

size_t path_sort_unique(void *items, size_t count, size_t size)
{
    char *bytes = items;
    size_t kept = 0;
    path_sort(items, count, size);
    for (size_t i = 0; i < count; i++)
        if (!kept || by_path(bytes + i * size, bytes + (kept - 1) * size) != 0)
            memmove(bytes + kept++ * size, bytes + i * size, size);
    return kept;
}
