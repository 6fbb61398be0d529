/* Reads what a plan needs of git's index. */
#include "sandbox/plan/git_listing.h"

#include <errno.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/git_file.h"
#include "sandbox/plan/git_index.h"

enum {
    MAX_INDEX_SIZE = 512 << 20,
    MODE_GITLINK = 0160000,
    ENTRIES_FOR_ONE = 4, /* a cost ratio: so many index entries take as long as one directory entry */
};

struct lister {
    const struct name_lists *names;
    size_t hash_size, count;
    struct buffer texts;
};

static void list_entry(void *owner, const char *path, mode_t mode, const uint8_t *hash)
{
    struct lister *lister = owner;
    mode_t type = mode & S_IFMT;
    lister->count++;
    /* In a split index, an entry that replaces one of the shared file has no name. */
    if (type == MODE_GITLINK || type == S_IFDIR) {
        if (!*path)
            listing_add_text(&lister->texts, GIT_LISTED_UNKNOWN, "");
        else
            listing_add_text(&lister->texts, type == S_IFDIR ? GIT_LISTED_TREE : GIT_LISTED_LINK, path);
    } else if (name_lists_secret(lister->names, path_name(path))) {
        buffer_printf(&lister->texts, "%c", GIT_LISTED_BLOB);
        for (size_t i = 0; i < lister->hash_size; i++)
            buffer_printf(&lister->texts, "%02x", hash[i]);
        listing_add_text(&lister->texts, ' ', path);
    }
}

struct listing git_listing_read(const struct scan *scan, const char *path, size_t hash_size)
{
    struct host_path found = host_locate(scan->host, path);
    struct listing listing = {0};
    stamps_want(scan->host->stamps, found.path);
    if (found.error == ENOENT || found.error == ENOTDIR ||
        (!found.error && listings_find(&listing, scan->listings, &found.status, hash_size)))
        return listing;

    bool keeps = !found.error && listings_can_keep(scan->listings, &found.status);
    AUTO_FD int file = resolve_open(scan->host->root, found.path);
    AUTO_BUFFER struct buffer bytes = {0};
    struct lister lister = {.names = scan->names, .hash_size = hash_size};
    if (file < 0 || found.status.st_size > MAX_INDEX_SIZE ||
        git_file_read(&bytes, file, MAX_INDEX_SIZE) < 0) {
        host_note_failure(scan->host, path, errno);
        listing_add_text(&lister.texts, GIT_LISTED_UNKNOWN, "");
        keeps = false;
    } else if (!git_index_each(&bytes, hash_size, list_entry, &lister)) {
        listing_add_text(&lister.texts, GIT_LISTED_UNKNOWN, "");
    }
    listing = listings_add(scan->listings, keeps ? &found.status : NULL, hash_size, &lister.texts,
                           lister.count / ENTRIES_FOR_ONE);
    buffer_free(&lister.texts);
    return listing;
}
