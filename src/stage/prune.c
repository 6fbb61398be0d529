/* Removes from the store what is rubbish, too old or too much. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "stage/store.h"

enum {
    KEEP_SECONDS = 7 * 24 * 3600,
    KEEP_BYTES = 1 << 30,
    KEEP_COUNT = 1000
};

/* In a link, so that pruning reads no record. */
void stage_note_size(const struct stage *stage, uint64_t bytes)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, bytes);
    unlinkat(stage->directory, "bytes", 0);
    if (symlinkat(text, stage->directory, "bytes") < 0)
        return; /* It still expires by age. */
}

struct finished {
    const char *name;
    enum phase phase;
    struct timespec time;
    uint64_t bytes;
};

/* The rest are records of what was undone, discarded or empty. They never push a snapshot out. */
static bool is_snapshot(const struct finished *item)
{
    return item->phase == PHASE_COMMITTED && item->bytes;
}

static int by_worth(const void *left, const void *right)
{
    const struct finished *a = left, *b = right;
    if (is_snapshot(a) != is_snapshot(b))
        return is_snapshot(b) - is_snapshot(a);
    int order = clock_later(b->time, a->time) - clock_later(a->time, b->time);
    return order ? order : strcmp(b->name, a->name);
}

static int remove_rubbish(const struct store *store, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int running = store_open_phase(store, PHASE_RUNNING);
    struct string_list names = {0};
    int status = store_names(&names, &arena, store, PHASE_RUNNING, err);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FD int layer = openat(running, names.items[i], O_RDONLY | O_CLOEXEC);
        if (flock(layer, LOCK_EX | LOCK_NB) == 0)
            status |= files_remove(running, names.items[i], err);
    }
    return status;
}

int store_prune(const struct store *store, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct {
        struct finished *items;
        size_t count;
    } all = {0};
    for (enum phase phase = PHASE_COMMITTED; phase < PHASE_RUNNING; phase++) {
        struct string_list names = {0};
        if (store_names(&names, &arena, store, phase, err) < 0)
            return -1;
        for (size_t i = 0; i < names.count; i++) {
            const char *path = path_join(&arena, phase_names[phase], names.items[i]);
            char size[32] = "";
            struct stat status;
            if (fstatat(store->directory, path, &status, 0) < 0)
                return error_set(err, errno, "%s", path);
            bool noted =
                readlinkat(store->directory, path_join(&arena, path, "bytes"), size, sizeof size - 1) > 0;
            LIST_ADD(&arena, &all,
                     (struct finished){path, phase, status.st_mtim, noted ? strtoull(size, NULL, 10) : 0});
        }
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_worth);

    /* An expired stage becomes rubbish by one rename, so none is ever seen half removed. */
    uint64_t bytes = 0;
    size_t counts[2] = {0};
    for (size_t i = 0; i < all.count; i++) {
        const struct finished *item = &all.items[i];
        bytes += item->bytes;
        size_t place = counts[is_snapshot(item)]++;
        bool too_large = item->bytes && i > 0 && bytes > KEEP_BYTES;
        bool expired = time(NULL) - item->time.tv_sec > KEEP_SECONDS || place >= KEEP_COUNT || too_large;
        const char *rubbish =
            arena_printf(&arena, "%s/%s.%d", phase_names[PHASE_RUNNING], path_name(item->name), item->phase);
        if (expired && renameat(store->directory, item->name, store->directory, rubbish) < 0)
            return error_set(err, errno, "expire %s", item->name);
    }
    return remove_rubbish(store, err);
}
