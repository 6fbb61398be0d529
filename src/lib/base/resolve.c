/* Resolves a path beneath a given root. */
#include "lib/base/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

enum {
    MAX_LINKS = 40,
    AGAIN = -1
};

int resolve_open(int root, const char *path)
{
    return fd_open(root, path, O_PATH | O_NOFOLLOW, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

/* The common case in one call. Returns AGAIN where there is a link, or a rename raced with a "..". */
static int try_whole(struct resolved *out, const struct resolver *resolver)
{
    AUTO_FD int fd = fd_open(resolver->root, out->path, O_PATH | (resolver->keep_last ? O_NOFOLLOW : 0),
                             RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    if (fd >= 0 && fstat(fd, &out->status) == 0)
        return 0;
    return errno == ELOOP || errno == EAGAIN ? AGAIN : errno;
}

/* Cleans PATH, whose parents are not links. */
static void clean(char *path, const struct resolver *resolver, bool reached)
{
    for (const char *up = path; resolver->on_dot_dot && (up = strstr(up, "/..")); up++) {
        if (up[3] && up[3] != '/')
            continue;
        char directory[PATH_MAX];
        *(char *)mempcpy(directory, path, (size_t)(up - path)) = '\0';
        path_clean(directory);
        resolver->on_dot_dot(resolver->owner, directory, reached);
    }
    path_clean(path);
}

/* Replaces the first LENGTH bytes of PATH, which name the open LINK, with its target. */
static int substitute(char path[PATH_MAX], size_t length, int link, const struct resolver *resolver)
{
    char name[PATH_MAX], parent[PATH_MAX], target[PATH_MAX], joined[PATH_MAX];
    *(char *)mempcpy(name, path, length) = '\0';
    clean(name, resolver, true);
    ssize_t size = readlinkat(link, "", target, sizeof target - 1);
    if (size < 0 && errno == ENOMEM)
        return ENOMEM;
    target[size < 0 ? 0 : size] = '\0';
    if (resolver->on_link)
        resolver->on_link(resolver->owner, name, target);
    if (!target[0])
        return ENOENT;
    const char *start = target[0] == '/' ? "" : path_parent(parent, name);
    int total = snprintf(joined, sizeof joined, "%s/%s%s", start, target, path + length);
    if (total >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(path, joined, (size_t)total + 1);
    return AGAIN;
}

/* Opens one name at a time, up to the first link. O_PATH does not trigger an automount. */
static int walk(struct resolved *out, const struct resolver *resolver)
{
    AUTO_FD int at = resolve_open(resolver->root, "/");
    if (at < 0 || fstat(at, &out->status) < 0)
        return errno;
    size_t depth = 0;
    for (const char *rest = out->path; *(rest += strspn(rest, "/"));) {
        char name[PATH_MAX];
        size_t length = strcspn(rest, "/");
        *(char *)mempcpy(name, rest, length) = '\0';
        rest += length;
        bool up = strcmp(name, "..") == 0;
        if (strcmp(name, ".") == 0 || (up && depth == 0))
            continue;
        depth = up ? depth - 1 : depth + 1;

        int next = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        fd_close(&at);
        at = next;
        if (at < 0 || fstat(at, &out->status) < 0)
            return errno;
        if (S_ISLNK(out->status.st_mode) && (*rest || !resolver->keep_last))
            return substitute(out->path, (size_t)(rest - out->path), at, resolver);
    }
    return 0;
}

void resolve_path(struct resolved *out, const struct resolver *resolver, const char *path)
{
    size_t length = strnlen(path, PATH_MAX - 1);
    *(char *)mempcpy(out->path, path, length) = '\0';
    int error = path[length] ? ENAMETOOLONG : AGAIN;
    for (int links = 0; error == AGAIN && links <= MAX_LINKS; links++) {
        if (!resolver->no_automount)
            error = try_whole(out, resolver);
        if (error == AGAIN)
            error = walk(out, resolver);
    }
    out->error = error == AGAIN ? ELOOP : error;
    if (out->error)
        out->status = (struct stat){0};
    clean(out->path, resolver, !out->error);
}

bool resolve_without_links(struct resolved *out, int root, const char *path, bool keep_last)
{
    if (!memccpy(out->path, path, '\0', sizeof out->path))
        return false;
    out->status = (struct stat){0};
    out->error = try_whole(out, &(struct resolver){.root = root, .keep_last = keep_last});
    path_clean(out->path);
    return out->error != AGAIN;
}
