/* Caches what was read from directories and indexes. */
#include "sandbox/plan/listings.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

enum {
    WORTH_STORING = 1000 /* entries, which take about half a millisecond to read */
};

/* In the stored form, each is followed by its texts. A header of zeros ends them. */
struct header {
    struct listing_key key;
    uint64_t size;
};

void listing_add_text(struct buffer *texts, char kind, const char *name)
{
    buffer_add(texts, &kind, 1);
    buffer_add(texts, name, strlen(name) + 1);
}

static uint64_t in_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static struct listing_key key_of(const struct stat *status, uint64_t variant)
{
    return (struct listing_key){status->st_ino, in_nanoseconds(status->st_ctim), variant};
}

static int by_key(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct listing_key));
}

static struct listing copy_texts(struct arena *arena, const struct buffer *texts)
{
    char *copy = memcpy(arena_alloc(arena, texts->length + 1), buffer_text(texts), texts->length);
    return (struct listing){copy, copy + texts->length};
}

/* A crash can leave the file short, or with zeros in it. Then none of it counts. */
static bool parse(struct listings *listings, struct listing rest)
{
    for (struct header header; (size_t)(rest.end - rest.start) >= sizeof header;) {
        memcpy(&header, rest.start, sizeof header);
        rest.start += sizeof header;
        if (!header.key.inode)
            return rest.start == rest.end;
        if (header.size > (size_t)(rest.end - rest.start) || memmem(rest.start, header.size, "\0", 2))
            return false;
        LIST_ADD(listings->arena, &listings->kept,
                 (struct kept_listing){header.key, {rest.start, rest.start + header.size}, false});
        rest.start += header.size;
    }
    return false;
}

void listings_load(struct listings *out, struct arena *arena, struct marks marks, const char *context)
{
    *out = (struct listings){
        .arena = arena, .marks = marks, .mark = arena_printf(arena, "listings 1 %s", context)};
    AUTO_BUFFER struct buffer stored = {0};
    struct statfs system;
    out->is_off = statfs(marks.workdir, &system) < 0 || system.f_type == FUSE_SUPER_MAGIC;
    if (out->is_off)
        return;
    marks_read(&stored, &marks, out->mark);
    if (!parse(out, copy_texts(arena, &stored)))
        out->kept.count = 0;
    out->sorted = out->kept.count;
}

struct listings listings_copy(const struct listings *listings, struct arena *arena)
{
    struct listings copy = *listings;
    copy.arena = arena;
    copy.kept.items = NULL;
    copy.kept.count = 0;
    for (size_t i = 0; i < listings->kept.count; i++)
        LIST_ADD(arena, &copy.kept, listings->kept.items[i]);
    return copy;
}

bool listings_find(struct listing *out, struct listings *listings, const struct stat *status,
                   uint64_t variant)
{
    struct listing_key key = key_of(status, variant);
    struct kept_listing *kept = NULL;
    if (listings->sorted)
        kept = bsearch(&key, listings->kept.items, listings->sorted, sizeof *kept, by_key);
    if (!kept)
        return false;
    kept->is_used = true;
    *out = kept->listing;
    return true;
}

/* A second change within the same tick of the file system's clock would leave the time as it is. */
static bool has_old_ctime(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t tick = status->st_ctim.tv_nsec ? SECOND_NS / 10 : 3 * SECOND_NS;
    return status->st_ctime > 0 && in_nanoseconds(status->st_ctim) + tick < in_nanoseconds(now);
}

bool listings_can_keep(const struct listings *listings, const struct stat *status)
{
    return !listings->is_off && status->st_ino && has_old_ctime(status);
}

struct listing listings_add(struct listings *listings, const struct stat *status, uint64_t variant,
                            const struct buffer *texts, size_t cost)
{
    struct listing listing = copy_texts(listings->arena, texts);
    if (!status)
        return listing;
    LIST_ADD(listings->arena, &listings->kept, (struct kept_listing){key_of(status, variant), listing, true});
    listings->cost += cost;
    return listing;
}

static void store(const struct listings *listings)
{
    AUTO_BUFFER struct buffer out = {0};
    for (size_t i = 0; i < listings->kept.count; i++) {
        const struct kept_listing *kept = &listings->kept.items[i];
        struct header header = {kept->key, (uint64_t)(kept->listing.end - kept->listing.start)};
        if (!kept->is_used)
            continue;
        buffer_add(&out, &header, sizeof header);
        buffer_add(&out, kept->listing.start, header.size);
    }
    buffer_add(&out, &(struct header){0}, sizeof(struct header));
    marks_write(&listings->marks, listings->mark, out.data, out.length);
    marks_prune(&listings->marks);
}

void listings_flush(struct listings *listings)
{
    if (listings->sorted == listings->kept.count)
        return;
    qsort(listings->kept.items, listings->kept.count, sizeof *listings->kept.items, by_key);
    listings->sorted = listings->kept.count;
    if (listings->cost >= WORTH_STORING)
        store(listings);
    listings->cost = 0;
}
