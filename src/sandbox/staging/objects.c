/* The objects that git's files name, and whether a repository has them. See gitformat-pack(5). */
#include "sandbox/staging/objects.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/git_index.h"

enum {
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
    LARGEST_FILE = 256 << 20,
    LARGEST_ALTERNATES = 1 << 16,
    MAX_ALTERNATES = 32,
    GITLINK = 0160000, /* a commit of another repository */
    FANOUT = 256
};

struct collector {
    struct object_ids *out;
    struct arena *arena;
    uint8_t size;
};

static void add(const struct collector *collector, struct object_id id)
{
    static const uint8_t none[SHA256_SIZE];
    if (memcmp(id.bytes, none, sizeof none) != 0)
        LIST_ADD(collector->arena, collector->out, id);
}

static void add_entry(void *owner, const char *name, mode_t mode, const uint8_t *hash)
{
    const struct collector *collector = owner;
    struct object_id id = {.size = collector->size};
    (void)name;
    memcpy(id.bytes, hash, id.size);
    if (mode != GITLINK)
        add(collector, id);
}

/* Returns what follows the id at TEXT, or NULL if there is none. */
static const char *add_hex(const struct collector *collector, const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    if (length != (size_t)SHA1_SIZE * 2 && length != (size_t)SHA256_SIZE * 2)
        return NULL;
    struct object_id id = {.size = (uint8_t)(length / 2)};
    for (size_t i = 0; i < id.size; i++)
        id.bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    add(collector, id);
    return text + length;
}

int objects_read_named(struct object_ids *out, struct arena *arena, int root, const struct file *file,
                       struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct collector collector = {out, arena, SHA1_SIZE};
    if (!S_ISREG(file->status.st_mode) || files_is_mostly_holes(&file->status))
        return 0;
    /* Like holes, hard links let a tool make a huge input for free. */
    out->bytes_read += (uint64_t)file->status.st_size;
    if (out->bytes_read > OBJECTS_READ_MAX)
        return error_set(err, 0, "the refs and logs to check come to over %d MiB", OBJECTS_READ_MAX >> 20);
    AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
    if (fd < 0 || buffer_read(&bytes, fd, LARGEST_FILE) < 0)
        return error_set(err, errno, "read");
    if (strncmp(buffer_text(&bytes), "DIRC", 4) == 0) {
        char digest[65];
        if (!git_index_digest(digest, &bytes, SHA1_SIZE))
            collector.size = SHA256_SIZE;
        git_index_each(&bytes, collector.size, add_entry, &collector);
        return 0;
    }
    /* A line starts with one id, or in a reflog with two. In packed-refs a "^" marks what a tag leads to. */
    for (char *rest = bytes.data, *line; (line = strsep(&rest, "\n"));) {
        const char *after = add_hex(&collector, line + (line[0] == '^'));
        if (after && *after == ' ')
            add_hex(&collector, after + 1);
    }
    return 0;
}

static int compare_ids(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct object_id));
}

void objects_subtract(struct object_ids *ids, struct object_ids *known)
{
    size_t count = ids->count;
    if (!count)
        return;
    qsort(ids->items, count, sizeof *ids->items, compare_ids);
    if (known->count)
        qsort(known->items, known->count, sizeof *known->items, compare_ids);
    ids->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct object_id id = ids->items[i];
        if ((!ids->count || compare_ids(&id, &ids->items[ids->count - 1]) != 0) &&
            !(known->count && bsearch(&id, known->items, known->count, sizeof id, compare_ids)))
            ids->items[ids->count++] = id;
    }
}

const char *objects_hex(char out[65], const struct object_id *id)
{
    for (size_t i = 0; i < id->size; i++)
        snprintf(out + 2 * i, 3, "%02x", id->bytes[i]);
    return out;
}

/* Of version 2: its ids follow in order, and `fanout` counts those up to each first byte. */
struct pack_index {
    uint8_t signature[8];
    uint32_t fanout[FANOUT];
};

static bool is_packed(int fd, const struct pack_index *index, const struct object_id *id)
{
    uint32_t low = id->bytes[0] ? be32toh(index->fanout[id->bytes[0] - 1]) : 0;
    uint32_t high = be32toh(index->fanout[id->bytes[0]]);
    while (low < high) {
        uint8_t found[SHA256_SIZE];
        uint32_t middle = low + (high - low) / 2;
        if (pread(fd, found, id->size, (off_t)sizeof *index + (off_t)middle * id->size) != id->size)
            return false;
        int order = memcmp(found, id->bytes, id->size);
        if (order == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static void drop_packed(struct object_ids *ids, const struct preview *preview, const char *objects)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list paths = {0};
    preview_list(&paths, &arena, preview, arena_printf(&arena, "%s/pack", objects));
    for (size_t i = 0; i < paths.count && ids->count; i++) {
        const char *suffix = strchrnul(path_name(paths.items[i]), '.');
        if (strcmp(suffix, ".promisor") == 0)
            ids->count = 0;
        struct pack_index index;
        AUTO_FD int fd = strcmp(suffix, ".idx") == 0 ? preview_open(preview, paths.items[i], O_RDONLY) : -1;
        if (fd < 0 || pread(fd, &index, sizeof index, 0) != sizeof index ||
            memcmp(index.signature, "\377tOc\0\0\0\2", sizeof index.signature) != 0)
            continue;
        for (size_t j = ids->count; j-- > 0;)
            if (is_packed(fd, &index, &ids->items[j]))
                ids->items[j] = ids->items[--ids->count];
    }
}

static void drop_present(struct object_ids *ids, const struct preview *preview, const char *objects,
                         int *alternates_left)
{
    char hex[65], path[PATH_MAX + 80];
    for (size_t i = ids->count; i-- > 0;) {
        objects_hex(hex, &ids->items[i]);
        snprintf(path, sizeof path, "%s/%.2s/%s", objects, hex, hex + 2);
        if (preview_has(preview, path))
            ids->items[i] = ids->items[--ids->count];
    }
    if (ids->count)
        drop_packed(ids, preview, objects);

    AUTO_BUFFER struct buffer text = {0};
    snprintf(path, sizeof path, "%s/info/alternates", objects);
    if (!ids->count || !preview_read(&text, preview, path, LARGEST_ALTERNATES))
        return;
    AUTO_FD int here = files_open(preview->workdir, *objects ? objects : "/", O_PATH);
    for (char *rest = text.data, *line; *alternates_left > 0 && (line = strsep(&rest, "\n"));) {
        AUTO_FD int other = openat(here, line, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (other < 0)
            continue;
        --*alternates_left;
        drop_present(ids, &(struct preview){.workdir = other}, "", alternates_left);
    }
}

void objects_keep_missing(struct object_ids *ids, const struct preview *preview, const char *objects)
{
    drop_present(ids, preview, objects, &(int){MAX_ALTERNATES});
}
