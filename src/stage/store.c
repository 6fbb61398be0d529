/* Where staged changes are kept. */
#include "stage/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "plan/host.h"

enum {
    KEEP_SECONDS = 7 * 24 * 3600,
    KEEP_BYTES = 1 << 30,
    KEEP_COUNT = 1000,
    ID_LENGTH = 26
};

const char *const phase_names[PHASE_COUNT] = {"committing", "undoing",   "pending", "committed",
                                              "undone",     "discarded", "running"};
const char *const slot_directories[2] = {"old", "new"};

static int open_phase(const struct store *store, enum phase phase)
{
    return openat(store->directory, phase_names[phase], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int store_open(struct store *out, const char *state, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, state, "changes");
    struct stat status;
    out->directory = -1;
    if (host_make_directories(path, err) < 0)
        return error_advise(err, "set XDG_STATE_HOME to a directory of your own");
    out->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (out->directory < 0 || fstat(out->directory, &status) < 0)
        return error_set(err, errno, "open %s", path);
    /* What is in here is written into workdirs. */
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(err, 0, "%s must be yours, and writable by nobody else", path);
    if (TEMP_FAILURE_RETRY(flock(out->directory, LOCK_EX)) < 0)
        return error_set(err, errno, "lock %s", path);
    for (size_t i = 0; i < PHASE_COUNT; i++)
        if (mkdirat(out->directory, phase_names[i], 0700) < 0 && errno != EEXIST)
            return error_set(err, errno, "make %s/%s", path, phase_names[i]);
    return 0;
}

void store_close(struct store *store)
{
    fd_close(&store->directory);
}

bool store_is_busy(const char *state)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_STORE struct store store = {open(path_join(&arena, state, "changes"), O_PATH | O_CLOEXEC)};
    struct string_list names = {0};
    struct error ignored;
    for (enum phase phase = 0; phase <= PHASE_UNDOING && store.directory >= 0; phase++)
        store_names(&names, &arena, &store, phase, &ignored);
    return names.count > 0;
}

/* Ids sort by time. */
int store_names(struct string_list *out, struct arena *arena, const struct store *store, enum phase phase,
                struct error *err)
{
    return files_names(out, arena, store->directory, path_join(arena, "/", phase_names[phase]), err);
}

static int open_stage(struct stage *out, const struct store *store, enum phase phase, const char *name)
{
    *out = (struct stage){.phase = phase};
    snprintf(out->name, sizeof out->name, "%s", name);
    AUTO_FD int parent = open_phase(store, phase);
    out->directory = parent < 0 ? -1 : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return out->directory;
}

int stage_create(struct stage *out, const struct store *store, const char *id, struct error *err)
{
    /* A call that is run again keeps its id, and its first layer may still be here. */
    char name[sizeof out->name];
    snprintf(name, sizeof name, "%s.%jd.%d", id, (intmax_t)time(NULL), getpid());
    AUTO_FD int parent = open_phase(store, PHASE_RUNNING);
    *out = (struct stage){.directory = -1};
    if (parent < 0 || mkdirat(parent, name, 0700) < 0 || open_stage(out, store, PHASE_RUNNING, name) < 0 ||
        flock(out->directory, LOCK_EX) < 0)
        return error_set(err, errno, "make a layer in the state directory");
    return 0;
}

int stage_open(struct stage *out, const struct store *store, enum phase phase, const char *id,
               struct error *err)
{
    if (open_stage(out, store, phase, id) < 0)
        return error_set(err, errno, "open the change %s", id);
    if (record_read(&out->record, out->directory, err) < 0)
        return error_context(err, "the change %s", id);
    struct stat checked;
    out->record.checked =
        fstatat(out->directory, "checked", &checked, 0) == 0 ? checked.st_mtim : out->record.began;
    return 0;
}

int stage_find(struct stage *out, const struct store *store, const char *id, struct error *err)
{
    *out = (struct stage){.directory = -1};
    if (strlen(id) != ID_LENGTH || id[strspn(id, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
        return error_set(err, 0, "'%s' is not the id of a call; tooljail changes lists them", id);
    for (enum phase phase = 0; phase < PHASE_RUNNING; phase++) {
        int status = stage_open(out, store, phase, id, err);
        if (out->directory >= 0 || err->code != ENOENT)
            return status;
    }
    error_format(err, 0, "there is no change %s: its call kept none, or it has expired; see tooljail changes",
                 id);
    err->code = ENOENT;
    return -1;
}

int stage_move(struct stage *stage, const struct store *store, enum phase phase, struct error *err)
{
    char id[sizeof stage->name];
    snprintf(id, sizeof id, "%.*s", ID_LENGTH, stage->name);
    AUTO_FD int from = open_phase(store, stage->phase), to = open_phase(store, phase);
    if (phase == PHASE_DISCARDED && files_remove(to, id, err) < 0)
        return -1;
    if (renameat(from, stage->name, to, id) < 0)
        return error_set(err, errno, "mark the change as %s", phase_names[phase]);
    stage->phase = phase;
    memcpy(stage->name, id, sizeof id);
    return fsync(to) < 0 || fsync(from) < 0 ? error_set(err, errno, "sync the state directory") : 0;
}

int stage_note_checked(const struct stage *stage, struct error *err)
{
    AUTO_FD int fd = openat(stage->directory, "checked", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || futimens(fd, (struct timespec[]){stage->record.checked, stage->record.checked}) < 0)
        return error_set(err, errno, "note the time in the state directory");
    return 0;
}

/* In a link, so that pruning reads no record. */
void stage_note_size(const struct stage *stage, uint64_t bytes)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, bytes);
    unlinkat(stage->directory, "bytes", 0);
    if (symlinkat(text, stage->directory, "bytes") < 0)
        return; /* It still expires by age. */
}

void stage_close(struct stage *stage)
{
    fd_close(&stage->directory);
    arena_free(&stage->record.arena);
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
    AUTO_FD int running = open_phase(store, PHASE_RUNNING);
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
