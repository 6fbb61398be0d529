/* Walks the top of a workdir. */
#include "sandbox/plan/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"

/* The first character of a listing's text. */
enum {
    LISTED_DIRECTORY = 'd',
    LISTED_NAME = 'n',
    LISTED_REPOSITORY = 'r',
};

enum {
    COST_OF_OPENING = 15,      /* in entries */
    DIRECTORIES_PER_CHECK = 64 /* for an interruption */
};

struct scan_state {
    struct scan *scan;
    int top;
    size_t top_length;
    dev_t device;
};

/* These hold most of a project's files, and none of its own. */
static bool is_skipped(const char *name, size_t length)
{
    static const char *const names[] = {".git", "node_modules"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (length == strlen(names[i]) && memcmp(name, names[i], length) == 0)
            return true;
    return false;
}

static int read_directory(struct listing *out, const struct scan_state *walk, const char *relative)
{
    struct scan *scan = walk->scan;
    AUTO_DIR DIR *directory = fd_open_directory(walk->top, relative);
    AUTO_BUFFER struct buffer texts = {0};
    struct stat status;
    if (!directory || fstat(dirfd(directory), &status) < 0)
        return -1;
    bool keeps = status.st_dev == walk->device && listings_can_keep(scan->listings, &status);
    size_t cost = COST_OF_OPENING;
    for (const struct dirent *entry; (entry = fd_next_entry(directory)); cost++) {
        const char *name = entry->d_name;
        /* A file system may ignore case, and git would then find these. */
        if (strcasecmp(name, ".git") == 0 || strcasecmp(name, "HEAD") == 0)
            listing_add_text(&texts, LISTED_REPOSITORY, name);
        if (name_lists_have(scan->names, name))
            listing_add_text(&texts, LISTED_NAME, name);
        if (host_entry_type(scan->host, directory, entry) == DT_DIR && !is_skipped(name, strlen(name)))
            listing_add_text(&texts, LISTED_DIRECTORY, name);
    }
    if (errno)
        return -1;
    *out = listings_add(scan->listings, keeps ? &status : NULL, 0, &texts, cost);
    return 0;
}

static int list(struct listing *out, const struct scan_state *walk, const char *path)
{
    const char *relative = path[walk->top_length] ? path + walk->top_length + 1 : ".";
    struct stat status;
    stamps_want(walk->scan->host->stamps, path);
    if (fstatat(walk->top, relative, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return -1;
    if (status.st_dev == walk->device && listings_find(out, walk->scan->listings, &status, 0))
        return 0;
    return read_directory(out, walk, relative);
}

static void note_unread(struct scan *scan, const char *path, int code)
{
    host_note_failure(scan->host, path, code);
    if (code != ENOENT && code != ENOTDIR && code != ELOOP)
        LIST_ADD(scan->host->arena, &scan->unread, path);
}

static void visit(const struct scan_state *walk, const char *path, bool descends)
{
    struct scan *scan = walk->scan;
    struct arena *arena = scan->host->arena;
    struct listing listing;
    if (list(&listing, walk, path) < 0) {
        note_unread(scan, path, errno);
        return;
    }
    LISTING_EACH(text, listing)
    {
        if (text[0] == LISTED_REPOSITORY)
            LIST_ADD(arena, &scan->repositories, path);
        else if (text[0] == LISTED_NAME)
            LIST_ADD(arena, &scan->named, path_join(arena, path, text + 1));
        else if (descends)
            LIST_ADD(arena, &scan->directories, path_join(arena, path, text + 1));
    }
}

void scan_walk(struct scan *scan, const char *top, unsigned depth)
{
    AUTO_FD int directory = resolve_open(scan->host->root, top);
    struct stat status;
    if (directory < 0 || fstat(directory, &status) < 0) {
        note_unread(scan, top, errno);
        return;
    }
    struct scan_state walk = {scan, directory, strlen(top), status.st_dev};
    size_t next = scan->directories.count;
    LIST_ADD(scan->host->arena, &scan->directories, top);
    for (unsigned level = 0; next < scan->directories.count; level++)
        for (size_t end = scan->directories.count; next < end; next++) {
            if (next % DIRECTORIES_PER_CHECK == 0 && host_should_stop(scan->host))
                return;
            visit(&walk, scan->directories.items[next], level < depth);
        }
}

bool scan_reaches(const char *top, const char *path)
{
    if (!path_within(path, top) || !path[strlen(top)])
        return false;
    const char *name = path + strlen(top) + 1;
    for (unsigned depth = 0; depth <= SCAN_DEPTH; depth++) {
        size_t length = strcspn(name, "/");
        if (!name[length])
            return true;
        if (is_skipped(name, length))
            return false;
        name += length + 1;
    }
    return false;
}
