/* Changes that are held for review. */
#include "sandbox/staging/held.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "sandbox/staging/compare.h"
#include "sandbox/staging/conflicts.h"

/* Symbolic links, whose target is the workdir or an id. Those that end in a dot are followed by that id. */
#define MARK_WORKDIR "review"
#define MARK_AFTER "after"
#define MARK_UNSEEN "set-aside-by"
#define MARK_REPLACED "replaces."
#define MARK_SET_ASIDE "sets-aside."

static const char *in_stage(struct arena *arena, enum stage_phase phase, const char *id, const char *name)
{
    return arena_printf(arena, "%s/%s/%s", phase_names[phase], id, name);
}

/* "" if the pending change ID lacks it. */
static const char *read_mark(struct arena *arena, const struct store *store, const char *id, const char *mark)
{
    return store_read_link(arena, store, PHASE_PENDING, id, mark);
}

static bool is_in_phase(const struct store *store, enum stage_phase phase, const char *id)
{
    AUTO_ARENA struct arena arena = {0};
    return faccessat(store->directory, in_stage(&arena, phase, id, "."), F_OK, 0) == 0;
}

static int add_mark(const struct stage *stage, const char *mark, const char *id, const char *target,
                    struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (symlinkat(target, stage->directory, arena_printf(&arena, "%s%s", mark, id)) < 0)
        return error_set(err, errno, "mark the change in the state directory");
    return 0;
}

int held_mark(const struct stage *stage, const char *after, struct error *err)
{
    if (after && add_mark(stage, MARK_AFTER, "", after, err) < 0)
        return -1;
    return add_mark(stage, MARK_WORKDIR, "", stage->record.workdir, err);
}

int held_mark_superseded(const struct stage *stage, const char *id, bool stays, struct error *err)
{
    return add_mark(stage, stays ? MARK_SET_ASIDE : MARK_REPLACED, id, id, err);
}

int held_mark_unseen(const struct stage *stage, struct error *err)
{
    return add_mark(stage, MARK_UNSEEN, "", stage->name, err);
}

static int discard(const struct store *store, const char *id, bool only_if_empty, struct error *err)
{
    AUTO_STAGE struct stage stage = {.directory = -1};
    if (!is_in_phase(store, PHASE_PENDING, id))
        return 0;
    if (stage_open(&stage, store, PHASE_PENDING, id, err) < 0)
        return -1;
    if (only_if_empty && stage.record.swaps.count)
        return 0;
    if (stage_move(&stage, store, PHASE_DISCARDED, err) < 0)
        return -1;
    return files_remove(stage.directory, slot_directories[SIDE_NEW], err);
}

static bool starts_with(const char *name, const char *mark)
{
    return strncmp(name, mark, strlen(mark)) == 0;
}

/* Each mark is removed once it has been acted on. */
static int take_effect(const struct store *store, const char *id, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list names = {0};
    bool acted = false;
    const char *directory = arena_printf(&arena, "/%s/%s", phase_names[PHASE_PENDING], id);
    if (files_names(&names, &arena, store->directory, directory, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *other = read_mark(&arena, store, id, name);
        if (starts_with(name, MARK_REPLACED)) {
            if (discard(store, other, false, err) < 0)
                return -1;
        } else if (starts_with(name, MARK_SET_ASIDE)) {
            if (symlinkat(id, store->directory, in_stage(&arena, PHASE_PENDING, other, MARK_UNSEEN)) < 0 &&
                errno != EEXIST && errno != ENOENT)
                return error_set(err, errno, "set the change %s aside", other);
        } else if (strcmp(name, MARK_AFTER) != 0) {
            continue;
        }
        unlinkat(store->directory, in_stage(&arena, PHASE_PENDING, id, name), 0);
        acted = true;
    }
    /* One that holds nothing was there only to replace others. */
    return acted ? discard(store, id, true, err) : 0;
}

int held_apply_marks(const struct store *store, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list ids = {0};
    int status = store_names(&ids, &arena, store, PHASE_PENDING, err);
    for (size_t i = 0; i < ids.count && status == 0; i++) {
        const char *id = ids.items[i], *after = read_mark(&arena, store, id, MARK_AFTER);
        if (strcmp(read_mark(&arena, store, id, MARK_WORKDIR), store->workdir) != 0)
            continue;
        if (!after[0] || is_in_phase(store, PHASE_COMMITTED, after))
            status = take_effect(store, id, err);
        else if (!is_in_phase(store, PHASE_PENDING, after) && !is_in_phase(store, PHASE_COMMITTING, after))
            status = discard(store, id, false, err);
    }
    return status;
}

bool held_may_exist(const char *state, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_STORE struct store store = store_peek(state);
    struct string_list ids = {0};
    if (store.directory >= 0)
        store_names(&ids, &arena, &store, PHASE_PENDING, ERROR_IGNORED);
    for (size_t i = 0; i < ids.count; i++) {
        const char *workdir = read_mark(&arena, &store, ids.items[i], MARK_WORKDIR);
        /* A stage that has just left `pending` may have been replaced by one that the listing missed. */
        if (strcmp(workdir, path) == 0 || (!workdir[0] && !is_in_phase(&store, PHASE_PENDING, ids.items[i])))
            return true;
    }
    return false;
}

bool held_is_beneath(const char *state, const char *id, const char *root)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_STORE struct store store = store_peek(state);
    for (enum stage_phase phase = 0; phase < PHASE_COUNT && !strpbrk(id, "/."); phase++) {
        const char *workdir = store_read_link(&arena, &store, phase, id, MARK_WORKDIR);
        if (phase != PHASE_RUNNING && workdir[0])
            return path_within(workdir, root);
    }
    return false;
}

const char *held_source(struct arena *arena, const struct held *held, size_t swap)
{
    if (!held->stage.record.swaps.items[swap].present[SIDE_NEW])
        return NULL;
    return stage_slot(arena, SIDE_NEW, swap);
}

static int compare_with_host(struct held *held, int workdir, struct error *err)
{
    struct record *record = &held->stage.record;
    struct string_list conflicts = {0};
    held->fits = arena_alloc(&record->arena, record->swaps.count * sizeof *held->fits);
    if (conflicts_find(&conflicts, record, workdir, SIDE_NEW, err) < 0)
        return -1;
    for (size_t i = 0; i < record->swaps.count; i++) {
        const char *path = record->swaps.items[i].path;
        for (size_t j = 0; j < conflicts.count; j++)
            if (path_within(conflicts.items[j], path))
                held->fits[i] = HELD_STALE;
        if (held->fits[i] == HELD_STALE &&
            compare_is_same(workdir, path, held->stage.directory, held_source(&record->arena, held, i)))
            held->fits[i] = HELD_DONE;
    }
    return 0;
}

int held_open(struct held_list *out, const struct store *store, const char *path, int workdir,
              struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list ids = {0};
    struct stat status;
    if (fstat(workdir, &status) < 0)
        return error_set(err, errno, "%s", path);
    if (held_apply_marks(store, err) < 0 || store_names(&ids, &arena, store, PHASE_PENDING, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        if (strcmp(read_mark(&arena, store, id, MARK_WORKDIR), path) != 0 ||
            read_mark(&arena, store, id, MARK_AFTER)[0] || read_mark(&arena, store, id, MARK_UNSEEN)[0])
            continue;
        out->items = memory_resize(out->items, (out->count + 1) * sizeof *out->items);
        struct held *held = &out->items[out->count++];
        if (stage_open(&held->stage, store, PHASE_PENDING, id, err) < 0)
            return -1;
        if (held->stage.record.workdir_inode != status.st_ino)
            stage_close(&out->items[--out->count].stage);
        else if (compare_with_host(held, workdir, err) < 0)
            return error_context(err, "the held change %s", id);
    }
    return 0;
}

void held_close(struct held_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        stage_close(&list->items[i].stage);
    free(list->items);
    *list = (struct held_list){0};
}
