/* The host's files as a staged tool found them. */
#include "stage/originals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "stage/fingerprints.h"

enum {
    MOST_BYTES = 128 << 20,
    MOST_ANCESTORS = 16,
    BUSY_SECONDS = 2,              /* a file that has changed so lately may change again at any moment */
    LARGEST_EARLY_COPY = 256 << 20 /* no limit can interrupt that copy */
};

static bool is_build_tool(const char *name)
{
    static const char *const names[] = {"make", "gmake", "ninja", "samu",    "cc",   "c++",
                                        "gcc",  "g++",   "clang", "clang++", "rustc"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* /proc/PID/stat starts "PID (NAME) STATE PARENT". The jail's init is a child of this process. */
static bool descends_from_build_tool(pid_t pid)
{
    for (int depth = 0; depth < MOST_ANCESTORS && pid > 1 && pid != getpid(); depth++) {
        char path[32], text[128];
        snprintf(path, sizeof path, "/proc/%d/stat", pid);
        if (fd_read_file(AT_FDCWD, path, text, sizeof text) < 0)
            return false;
        char *start = strchr(text, '('), *end = strrchr(text, ')');
        if (!start || !end || strlen(end) < strlen(") S 1"))
            return false;
        *end = '\0';
        if (is_build_tool(start + 1))
            return true;
        pid = (pid_t)strtol(end + strlen(") S "), NULL, 10);
    }
    return false;
}

static bool is_building(struct originals *originals, pid_t thread)
{
    if (originals->has_build_tool && thread != originals->last_thread) {
        originals->last_thread = thread;
        originals->last_thread_builds = descends_from_build_tool(thread);
    }
    return originals->last_thread_builds;
}

/* Valid until the next is added. */
static struct original *find(const struct originals *originals, const char *path)
{
    const json_t *place = json_object_get(originals->places, path);
    return place ? &originals->items[json_integer_value(place)] : NULL;
}

const struct original *originals_find(const struct originals *originals, const char *path)
{
    static const struct original unknown;
    const struct original *found = find(originals, path);
    return found ? found : &unknown;
}

static struct original *add(struct originals *originals, const char *path)
{
    if (originals->bytes > MOST_BYTES)
        return NULL;
    originals->bytes += sizeof(struct original) + strlen(path);
    if (!originals->places)
        originals->places = json_object();
    json_object_set_new_nocheck(originals->places, path, json_integer((json_int_t)originals->count));
    LIST_ADD(&originals->arena, originals, (struct original){.path = arena_copy(&originals->arena, path)});
    return &originals->items[originals->count - 1];
}

/* The overlay goes on showing a file that the tool has looked up, even after the host has removed it. */
static struct original *add_if_hosts(struct originals *originals, const char *path, const struct stat *seen)
{
    struct stat status;
    bool is_in_layer = files_stat(originals->layer, path, &status) == 0 || errno != ENOENT;
    if (is_in_layer && (!S_ISDIR(seen->st_mode) || files_stat(originals->workdir, path, &status) < 0))
        return NULL;
    struct original *added = add(originals, path);
    if (added)
        *added = (struct original){added->path, .existed = true, .changed = seen->st_ctim, .copy = *seen};
    return added;
}

/* Else the host could write between the note and the tool's open, which would pass for the tool's doing. */
static void copy_up(const struct originals *originals, struct original *original, int view)
{
    struct stat status;
    if (!S_ISREG(original->copy.st_mode) || original->copy.st_size > LARGEST_EARLY_COPY)
        return;
    AUTO_FD int fd = files_open(view, original->path, O_WRONLY);
    if (fd >= 0 && files_stat(originals->layer, original->path, &status) == 0)
        original->copy = status;
}

static bool is_busy(const struct stat *status)
{
    return status->st_mtime >= time(NULL) - BUSY_SECONDS && status->st_mtime <= time(NULL) + 1;
}

/* A database is whole only with its log of the same moment, and SQLite opens that at its first query. */
static void copy_up_with_log(struct originals *originals, const char *path, int view)
{
    AUTO_ARENA struct arena arena = {0};
    const char *database = databases_owner(&arena, path, "-wal");
    if (!database)
        database = path;
    const char *paths[] = {database, arena_printf(&arena, "%s-wal", database)};
    AUTO_FD int lock = databases_pause_checkpoints(originals->workdir, database);
    for (size_t i = 0; i < COUNT(paths) && lock >= 0; i++) {
        struct original *original = find(originals, paths[i]);
        struct stat status;
        if (!original && files_stat(view, paths[i], &status) == 0)
            original = add_if_hosts(originals, paths[i], &status);
        if (original && original->existed && !original->opens && !original->is_altered)
            copy_up(originals, original, view);
    }
}

/* The tool is about to open PATH, which is the host's and has just been noted, for writing. */
static void prepare_open(struct originals *originals, const struct classifier *files, const char *path)
{
    AUTO_FD int view = resolve_open(files->jail_root, files->plan->workdir);
    copy_up_with_log(originals, path, view);
    struct original *original = find(originals, path);
    if (is_busy(&original->copy)) {
        copy_up(originals, original, view);
        files_await_clock(original->copy.st_mtim);
    }
}

/* git takes the lock before it reads the index, or checks that it is still the one that it read. */
static void note_index(struct originals *originals, const struct classifier *files, const char *lock)
{
    AUTO_ARENA struct arena arena = {0};
    struct file index = {.path = arena_copy_n(&arena, lock, strlen(lock) - strlen(".lock"))};
    AUTO_FD int view = resolve_open(files->jail_root, files->plan->workdir);
    if (find(originals, index.path) || files_stat(view, index.path, &index.status) < 0)
        return;
    struct original *added = add_if_hosts(originals, index.path, &index.status);
    if (added)
        added->index = fingerprint_index(&originals->arena, view, &index);
}

/* A single open for writing is that of the SQLite which has come for the log. */
static bool is_fresh_database(const struct originals *originals, const char *path, const char *log_path)
{
    const struct original *database = originals_find(originals, path),
                          *log = originals_find(originals, log_path);
    struct stat status;
    if (!log->existed || log->opens != 1)
        return false;
    if (files_stat(originals->layer, path, &status) < 0)
        return errno == ENOENT;
    return (database->existed && database->opens == 1 && !database->is_altered) ||
           originals_is_unwritten(database, &status);
}

static void note_database(struct originals *originals, const char *path, enum access_kind kind)
{
    AUTO_ARENA struct arena arena = {0};
    const char *database = kind == ACCESS_OUTPUT ? databases_owner(&arena, path, "-shm") : NULL;
    if (database && is_fresh_database(originals, database, arena_printf(&arena, "%s-wal", database)))
        databases_note_opened(&originals->databases, originals->layer, database);
    database = kind == ACCESS_REMOVE ? databases_owner(&arena, path, "-wal") : NULL;
    if (database && !originals_find(originals, database)->is_altered)
        databases_note_closed(&originals->databases, originals->layer, database);
}

static void note_access(struct originals *originals, const struct classifier *files,
                        const struct access *access, uint64_t open_flags)
{
    struct resolved file;
    classify_resolve(&file, files, access);
    const char *workdir = files->plan->workdir;
    if (!plan_mount_at(files->plan, file.path)->staged || !path_within(file.path, workdir) ||
        !file.path[strlen(workdir)])
        return;
    const char *path = file.path + strlen(workdir);
    if (strcmp(path_name(path), "index.lock") == 0 && access->kind == ACCESS_CREATE)
        note_index(originals, files, path);
    /* It fails, or changes nothing. */
    if (access->kind == ACCESS_CREATE && !file.error)
        return;
    bool only_opens = (access->kind == ACCESS_WRITE || access->kind == ACCESS_OUTPUT) &&
                      open_flags & O_ACCMODE && !(open_flags & O_TRUNC);
    bool builds = is_building(originals, access->tid);
    if (!find(originals, path) && !file.error && add_if_hosts(originals, path, &file.status) && only_opens)
        prepare_open(originals, files, path);
    struct original *original = find(originals, path);
    if (!original && builds)
        original = add(originals, path);
    if (original) {
        original->opens += only_opens;
        original->is_altered |= !only_opens;
        original->is_built = builds;
    }
    note_database(originals, path, access->kind);
}

void originals_note(struct originals *originals, const struct classifier *files,
                    const struct trapped_call *trapped)
{
    const struct decoded *decoded = trapped->decoded;
    bool opens = trapped->call->kind == CALL_OPEN || trapped->call->kind == CALL_OPEN_HOW;
    for (size_t i = 0; i < decoded->access_count; i++) {
        const struct access *access = &decoded->accesses[i];
        if (access->kind == ACCESS_EXEC) {
            originals->has_build_tool |= is_build_tool(path_name(access->path));
            originals->last_thread = 0;
        } else if (access->kind != ACCESS_READ && access->kind != ACCESS_CONNECT) {
            note_access(originals, files, access, opens ? decoded->open_flags : 0);
        }
    }
}

bool originals_is_unwritten(const struct original *original, const struct stat *status)
{
    const struct stat *copy = &original->copy;
    return original->existed && !original->is_altered && status->st_nlink == 1 &&
           status->st_mode == copy->st_mode && status->st_size == copy->st_size &&
           files_same_time(status->st_mtim, copy->st_mtim);
}

void originals_free(struct originals *originals)
{
    json_decref(originals->places);
    databases_free(&originals->databases);
    arena_free(&originals->arena);
}
