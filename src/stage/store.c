/* Where staged changes are kept. */
#include "stage/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "plan/host.h"

enum {
    ID_LENGTH = 26
};

const char *const phase_names[PHASE_COUNT] = {"committing", "undoing",   "pending", "committed",
                                              "undone",     "discarded", "running"};
const char *const slot_directories[2] = {"old", "new"};

int store_open_phase(const struct store *store, enum phase phase)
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
        return error_set(err, 0,
                         "%s must be yours, and writable by nobody else; chmod it to 700, or set "
                         "XDG_STATE_HOME to a directory of your own",
                         path);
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
    AUTO_FD int from = store_open_phase(store, stage->phase), to = store_open_phase(store, phase);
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

void stage_close(struct stage *stage)
{
    fd_close(&stage->directory);
    arena_free(&stage->record.arena);
}
