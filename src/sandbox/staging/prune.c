/* Removes garbage, old stages and those over the quota from the store. */
#include "sandbox/staging/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

enum {
    KEEP_SECONDS = 7 * 24 * 3600,
    GUARANTEED_SECONDS = 3600, /* even over the next two limits, which are per workdir */
    KEEP_BYTES = 1 << 30,
    KEEP_COUNT = 1000,
    EXPIRY_INTERVAL_SECONDS = 60
};

/* In a symbolic link, so that pruning reads no record. */
void prune_save_size(const struct stage *stage, uint64_t bytes)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, bytes);
    unlinkat(stage->directory, "bytes", 0);
    if (symlinkat(text, stage->directory, "bytes") < 0)
        return; /* It still expires by age. */
}

uint64_t prune_size_of(const struct store *store, enum stage_phase phase, const char *id)
{
    AUTO_ARENA struct arena arena = {0};
    return strtoull(store_read_link(&arena, store, phase, id, "bytes"), NULL, 10);
}

struct finished {
    const char *id;
    enum stage_phase phase;
    struct timespec time;
    uint64_t bytes;
    const char *group; /* a snapshot's workdir; "" for the records of what was discarded or empty */
};

struct finished_list {
    struct finished *items;
    size_t count;
};

static int by_group_newest_first(const void *left, const void *right)
{
    const struct finished *a = left, *b = right;
    int order = strcmp(a->group, b->group);
    if (order == 0)
        order = clock_later(b->time, a->time) - clock_later(a->time, b->time);
    return order ? order : strcmp(b->id, a->id);
}

static int remove_garbage(const struct store *store, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int running = store_open_phase(store, PHASE_RUNNING);
    struct string_list names = {0};
    /* See stage_create. */
    if (running < 0 || TEMP_FAILURE_RETRY(flock(running, LOCK_EX)) < 0)
        return error_set(err, errno, "lock the layers");
    int status = store_names(&names, &arena, store, PHASE_RUNNING, err);
    flock(running, LOCK_UN);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FD int layer = openat(running, names.items[i], O_RDONLY | O_CLOEXEC);
        if (flock(layer, LOCK_EX | LOCK_NB) == 0)
            status |= files_remove(running, names.items[i], err);
    }
    return status;
}

/* A stage becomes garbage by one rename, so none is ever seen half removed. Sets errno. */
static int make_garbage(const struct store *store, enum stage_phase phase, const char *id)
{
    AUTO_ARENA struct arena arena = {0};
    return renameat(store->directory, path_join(&arena, phase_names[phase], id), store->directory,
                    arena_printf(&arena, "%s/%s.%d", phase_names[PHASE_RUNNING], id, phase));
}

int prune_remove(const struct store *store, enum stage_phase phase, const char *id, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (make_garbage(store, phase, id) == 0)
        return remove_garbage(store, err);
    /* Even a rename can need space. The record goes first, so what a crash leaves never passes for whole. */
    AUTO_FD int parent = store_open_phase(store, phase);
    if (files_remove(parent, path_join(&arena, id, RECORD_FILE), err) < 0)
        return -1;
    return files_remove(parent, id, err);
}

static int list_finished(struct finished_list *out, struct arena *arena, const struct store *store,
                         enum stage_phase phase, struct error *err)
{
    struct string_list ids = {0};
    if (store_names(&ids, arena, store, phase, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        struct stat status;
        if (fstatat(store->directory, path_join(arena, phase_names[phase], id), &status, 0) < 0)
            continue;
        uint64_t bytes = phase == PHASE_DISCARDED ? 0 : prune_size_of(store, phase, id);
        const char *workdir = bytes ? store_workdir_of(arena, store, phase, id) : NULL;
        LIST_ADD(arena, out, (struct finished){id, phase, status.st_mtim, bytes, workdir ? workdir : ""});
    }
    return 0;
}

/* One whose workdir is in use waits for the next time. */
static int expire(const struct store *store, const char *state, const struct finished *item,
                  struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_STORE struct store locked;
    const char *workdir = store_workdir_of(&arena, store, item->phase, item->id);
    if (store_open_with(&locked, state, workdir, false, ERROR_IGNORED) < 0 ||
        make_garbage(store, item->phase, item->id) == 0 || errno == ENOENT)
        return 0;
    return prune_remove(store, item->phase, item->id, err);
}

static int expire_all(const struct store *store, const char *state, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct finished_list all = {0};
    for (enum stage_phase phase = 0; phase < PHASE_COUNT; phase++)
        if (phase_expires(phase) && list_finished(&all, &arena, store, phase, err) < 0)
            return -1;
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_group_newest_first);
    uint64_t bytes = 0;
    for (size_t i = 0, first = 0; i < all.count; i++) {
        const struct finished *item = &all.items[i];
        if (strcmp(item->group, all.items[first].group) != 0) {
            first = i;
            bytes = 0;
        }
        bytes += item->bytes;
        time_t age = time(NULL) - item->time.tv_sec;
        bool is_too_much = i > first && (i - first >= KEEP_COUNT || bytes > KEEP_BYTES);
        if ((age > KEEP_SECONDS || (is_too_much && age > GUARANTEED_SECONDS)) &&
            expire(store, state, item, err) < 0)
            return -1;
    }
    return 0;
}

/* The mtime of the store's directory records when expiry last ran. */
static int prune(const char *state, bool is_forced, struct error *err)
{
    AUTO_STORE struct store store;
    struct stat status;
    if (store_open(&store, state, NULL, err) < 0)
        return -1;
    if (is_forced || fstat(store.directory, &status) < 0 ||
        labs(time(NULL) - status.st_mtime) > EXPIRY_INTERVAL_SECONDS) {
        futimens(store.directory, NULL);
        if (expire_all(&store, state, err) < 0)
            return -1;
    }
    return remove_garbage(&store, err);
}

void prune_if_due(const char *state)
{
    prune(state, false, ERROR_IGNORED);
}

int prune_now(const char *state, struct error *err)
{
    return prune(state, true, err);
}
