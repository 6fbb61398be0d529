/* Where staged changes are kept. */
#include "sandbox/staging/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/host.h"

enum {
    ID_LENGTH = 26,
    SEARCHES = 3 /* of all phases for one stage, which may be moving */
};

/* What a stage has beside its record and slots. */
#define WORKDIR_LINK "workdir"
#define OLD_FILES "old-files"
#define CHECKED_MARK "checked"
#define UNDONE_MARK "undone"

const char *const phase_names[PHASE_COUNT] = {"committing", "undoing",   "pending", "committed",
                                              "undone",     "discarded", "running"};
const char *const slot_directories[2] = {"old", "new"};

int store_open_phase(const struct store *store, enum stage_phase phase)
{
    return openat(store->directory, phase_names[phase], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_directories(struct store *out, const char *state, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, state, "changes");
    struct stat status;
    *out = STORE_CLOSED;
    if (host_make_directories(path, err) < 0)
        return error_advise(err, "set XDG_STATE_HOME to a directory of your own");
    out->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (out->directory < 0 || fstat(out->directory, &status) < 0)
        return error_set(err, errno, "open %s", path);
    /* Whoever can write here can have files committed into workdirs. */
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(err, 0,
                         "%s must be yours, and writable by nobody else; chmod it to 700, or set "
                         "XDG_STATE_HOME to a directory of your own",
                         path);
    for (size_t i = 0; i < PHASE_COUNT; i++)
        if (mkdirat(out->directory, phase_names[i], 0700) < 0 && errno != EEXIST)
            return error_set(err, errno, "make %s/%s", path, phase_names[i]);
    return 0;
}

/* Each directory is one byte of the lock file, at the hash of its path: the first LENGTH bytes of PATH. */
static int lock_byte(int locks, const char *path, size_t length, short type, bool waits)
{
    uint64_t digest[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)path, length);
    SHA256Final((uint8_t *)digest, &context);
    struct flock range = {.l_type = type, .l_start = (off_t)(digest[0] >> 2), .l_len = 1};
    return (int)TEMP_FAILURE_RETRY(fcntl(locks, waits ? F_OFD_SETLKW : F_OFD_SETLK, &range));
}

/* The directories above get shared locks, from the top down, so that two callers cannot deadlock. */
static int lock_workdir(struct store *store, const char *workdir, bool waits)
{
    /* On a disk too full for the file, the lock is on the whole store. */
    store->locks = openat(store->directory, "locks", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->locks < 0 && errno != ENOSPC && errno != EDQUOT)
        return -1;
    int kind = store->locks < 0 ? LOCK_EX : LOCK_SH;
    if (TEMP_FAILURE_RETRY(flock(store->directory, waits ? kind : kind | LOCK_NB)) < 0)
        return -1;
    if (store->locks < 0)
        return 0;
    size_t length = workdir[1] ? strlen(workdir) : 0;
    for (size_t end = 0; end < length; end++)
        if (workdir[end] == '/' && lock_byte(store->locks, workdir, end, F_RDLCK, waits) < 0)
            return -1;
    return lock_byte(store->locks, workdir, length, F_WRLCK, waits);
}

int store_open_with(struct store *out, const char *state, const char *workdir, bool waits, struct error *err)
{
    if (open_directories(out, state, err) < 0)
        return -1;
    if (!workdir)
        return 0;
    if (lock_workdir(out, workdir, waits) < 0)
        return error_set(err, errno, "lock %s in %s/changes", workdir, state);
    out->workdir = memcpy(memory_alloc(strlen(workdir) + 1), workdir, strlen(workdir) + 1);
    return 0;
}

int store_open(struct store *out, const char *state, const char *workdir, struct error *err)
{
    return store_open_with(out, state, workdir, true, err);
}

struct store store_peek(const char *state)
{
    AUTO_ARENA struct arena arena = {0};
    return (struct store){open(path_join(&arena, state, "changes"), O_PATH | O_CLOEXEC), -1, NULL};
}

void store_close(struct store *store)
{
    fd_close(&store->directory);
    fd_close(&store->locks);
    free(store->workdir);
    store->workdir = NULL;
}

/* Ids sort by time. */
int store_names(struct string_list *out, struct arena *arena, const struct store *store,
                enum stage_phase phase, struct error *err)
{
    return files_names(out, arena, store->directory, path_join(arena, "/", phase_names[phase]), err);
}

static int open_stage(struct stage *out, const struct store *store, enum stage_phase phase, const char *name)
{
    *out = (struct stage){.phase = phase};
    snprintf(out->name, sizeof out->name, "%s", name);
    AUTO_FD int parent = store_open_phase(store, phase);
    out->directory = parent < 0 ? -1 : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return out->directory;
}

int stage_create(struct stage *out, const struct store *store, const char *id, struct error *err)
{
    /* A call that is run again keeps its id, and its first layer may still be here. */
    char name[sizeof out->name];
    snprintf(name, sizeof name, "%s.%jd.%d", id, (intmax_t)time(NULL), getpid());
    AUTO_FD int parent = store_open_phase(store, PHASE_RUNNING);
    *out = (struct stage){.directory = -1};
    /* Until it is locked it looks like garbage, so the lock on PARENT keeps prune.c from listing it. */
    if (parent < 0 || TEMP_FAILURE_RETRY(flock(parent, LOCK_SH)) < 0 || mkdirat(parent, name, 0700) < 0 ||
        open_stage(out, store, PHASE_RUNNING, name) < 0 || flock(out->directory, LOCK_EX) < 0)
        return error_set(err, errno, "make a layer in the state directory");
    return 0;
}

static int read_beside_record(struct stage *stage)
{
    struct record *record = &stage->record;
    struct stat status;
    bool is_marked = faccessat(stage->directory, UNDONE_MARK, F_OK, 0) == 0;
    record->was_undone = is_marked || stage->phase == PHASE_UNDONE;
    if (fingerprints_read(&record->old_files, &record->arena, stage->directory, OLD_FILES) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;
    record->lacks_old_files = true;
    record->checked = record->began;
    /* An undo ends with the rename of its stage. */
    if (stage->phase == PHASE_UNDONE && fstat(stage->directory, &status) == 0)
        record->checked = status.st_ctim;
    else if (fstatat(stage->directory, CHECKED_MARK, &status, 0) == 0)
        record->checked = status.st_mtim;
    return 0;
}

int stage_open(struct stage *out, const struct store *store, enum stage_phase phase, const char *id,
               struct error *err)
{
    if (open_stage(out, store, phase, id) < 0)
        return error_set(err, errno, "open the change %s", id);
    if (record_read(&out->record, out->directory, err) < 0)
        return error_context(err, "the change %s", id);
    return read_beside_record(out) < 0 ? error_set(err, errno, "the change %s: read " OLD_FILES, id) : 0;
}

const char *store_read_link(struct arena *arena, const struct store *store, enum stage_phase phase,
                            const char *id, const char *name)
{
    char target[PATH_MAX];
    const char *link = arena_printf(arena, "%s/%s/%s", phase_names[phase], id, name);
    ssize_t length = readlinkat(store->directory, link, target, sizeof target);
    return arena_copy_n(arena, target, length < 0 ? 0 : (size_t)length);
}

const char *store_workdir_of(struct arena *arena, const struct store *store, enum stage_phase phase,
                             const char *id)
{
    const char *linked = store_read_link(arena, store, phase, id, WORKDIR_LINK);
    if (linked[0])
        return linked;
    AUTO_STAGE struct stage stage;
    if (stage_open(&stage, store, phase, id, ERROR_IGNORED) < 0)
        return NULL;
    return arena_copy(arena, stage.record.workdir);
}

int store_list_unfinished(struct unfinished_list *out, struct arena *arena, const struct store *store,
                          struct error *err)
{
    int status = 0;
    for (enum stage_phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct string_list ids = {0};
        if (phase_is_unfinished(phase))
            status |= store_names(&ids, arena, store, phase, err);
        for (size_t i = 0; i < ids.count; i++) {
            const char *workdir = store_workdir_of(arena, store, phase, ids.items[i]);
            LIST_ADD(arena, out, (struct unfinished){ids.items[i], phase, workdir});
        }
    }
    return status;
}

bool unfinished_is_near(const struct unfinished *item, const char *workdir)
{
    return !item->workdir || path_within(item->workdir, workdir) || path_within(workdir, item->workdir);
}

int store_find(enum stage_phase *out, const struct store *store, const char *id, struct error *err)
{
    if (strlen(id) != ID_LENGTH || id[strspn(id, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
        return error_set(err, 0, "'%s' is not the id of a call; tooljail changes lists them", id);
    for (int i = 0; i < SEARCHES * PHASE_COUNT; i++) {
        *out = (enum stage_phase)(i % PHASE_COUNT);
        if (*out == PHASE_RUNNING)
            continue;
        AUTO_STAGE struct stage stage;
        if (open_stage(&stage, store, *out, id) >= 0)
            return 0;
        if (errno != ENOENT)
            return error_set(err, errno, "open the change %s", id);
    }
    error_format(err, 0, "there is no change %s: its call kept none, or it has expired; see tooljail changes",
                 id);
    err->code = ENOENT;
    return -1;
}

int stage_find(struct stage *out, const struct store *store, const char *id, struct error *err)
{
    *out = (struct stage){.directory = -1};
    for (int tries = 1;; tries++) {
        enum stage_phase phase;
        if (store_find(&phase, store, id, err) < 0)
            return -1;
        int status = stage_open(out, store, phase, id, err);
        if (out->directory >= 0 || tries == SEARCHES)
            return status;
    }
}

int stage_move(struct stage *stage, const struct store *store, enum stage_phase phase, struct error *err)
{
    char id[sizeof stage->name];
    snprintf(id, sizeof id, "%.*s", ID_LENGTH, stage->name);
    AUTO_FD int from = store_open_phase(store, stage->phase), to = store_open_phase(store, phase);
    if (phase == PHASE_DISCARDED && files_remove(to, id, err) < 0)
        return -1;
    if (renameat(from, stage->name, to, id) < 0)
        return error_set(err, errno, "mark the change as %s", phase_names[phase]);
    stage->phase = phase;
    memcpy(stage->name, id, sizeof id);
    return fsync(to) < 0 || fsync(from) < 0 ? error_set(err, errno, "sync the state directory") : 0;
}

int stage_save_beside_record(const struct stage *stage, struct error *err)
{
    if (symlinkat(stage->record.workdir, stage->directory, WORKDIR_LINK) < 0)
        return error_set(err, errno, "note the workdir in the state directory");
    return stage_save_checked(stage, err);
}

int stage_save_checked(const struct stage *stage, struct error *err)
{
    const struct record *record = &stage->record;
    if (!record->lacks_old_files) {
        if (fingerprints_write(&record->old_files, stage->directory, OLD_FILES) < 0)
            return error_set(err, errno, "note the workdir's files in the state directory");
        return 0;
    }
    AUTO_FD int fd = openat(stage->directory, CHECKED_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || futimens(fd, (struct timespec[]){record->checked, record->checked}) < 0)
        return error_set(err, errno, "note the time in the state directory");
    return 0;
}

static int replace_old_files(const struct stage *stage)
{
    if (fingerprints_write(&stage->record.old_files, stage->directory, OLD_FILES ".new") < 0)
        return -1;
    AUTO_FD int fd = openat(stage->directory, OLD_FILES ".new", O_RDONLY | O_CLOEXEC);
    return fsync(fd) < 0 ? -1 : renameat(stage->directory, OLD_FILES ".new", stage->directory, OLD_FILES);
}

/* On a full disk the old list goes first, to make space. With neither, the stage has the format of 0.1.0. */
static int replace_old_files_even_if_full(const struct stage *stage)
{
    if (replace_old_files(stage) == 0)
        return 0;
    if ((errno != ENOSPC && errno != EDQUOT) || unlinkat(stage->directory, OLD_FILES, 0) < 0)
        return -1;
    return replace_old_files(stage);
}

int stage_save_undone(struct stage *stage, struct error *err)
{
    if (replace_old_files_even_if_full(stage) < 0 ||
        (mknodat(stage->directory, UNDONE_MARK, S_IFREG | 0600, 0) < 0 && errno != EEXIST) ||
        fsync(stage->directory) < 0)
        return error_set(err, errno, "note the old files in the state directory");
    stage->record.was_undone = true;
    stage->record.lacks_old_files = false;
    return 0;
}

const char *stage_slot(struct arena *arena, enum side side, size_t index)
{
    return arena_printf(arena, "/%s/%zu", slot_directories[side], index);
}

void stage_close(struct stage *stage)
{
    fd_close(&stage->directory);
    arena_free(&stage->record.arena);
}
