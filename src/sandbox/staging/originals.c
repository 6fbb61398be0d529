/* The host's files as a staged tool found them. */
#include "sandbox/staging/originals.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/staging/fingerprints.h"
#include "sandbox/staging/writers.h"

enum {
    MAX_BYTES = 128 << 20,
    MAX_ANCESTORS = 16,
    BUSY_SECONDS = 2, /* a file changed this recently may change again at any moment */
    LARGEST_ALWAYS_READ = 1 << 20,
    FINGERPRINT_BYTES = 80,
    LARGEST_EARLY_COPY = 256 << 20 /* no limit can interrupt that copy */
};

static bool is_on_tmpfs(int fd)
{
    struct statfs status;
    return fstatfs(fd, &status) == 0 && status.f_type == TMPFS_MAGIC;
}

void originals_begin(struct originals *out, int workdir, int layer)
{
    *out = (struct originals){workdir, layer, .workdir_is_tmpfs = is_on_tmpfs(workdir),
                              .layer_is_tmpfs = is_on_tmpfs(layer)};
}

static bool is_build_tool(const char *name)
{
    static const char *const names[] = {"make", "gmake", "ninja", "samu",    "cc",   "c++",
                                        "gcc",  "g++",   "clang", "clang++", "rustc"};
    return string_list_has(STRING_LIST(names), name);
}

/* /proc/PID/stat starts "PID (NAME) STATE PARENT". The jail's init is a child of this process. */
static bool descends_from_build_tool(pid_t pid)
{
    for (int depth = 0; depth < MAX_ANCESTORS && pid > 1 && pid != getpid(); depth++) {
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
    const json_t *position = json_object_get(originals->index_by_path, path);
    return position ? &originals->items[json_integer_value(position)] : NULL;
}

const struct original *originals_find(const struct originals *originals, const char *path)
{
    static const struct original unknown;
    const struct original *found = find(originals, path);
    return found ? found : &unknown;
}

static struct original *find_or_add(struct originals *originals, const char *path)
{
    struct original *found = find(originals, path);
    if (found || originals->bytes > MAX_BYTES)
        return found;
    originals->bytes += sizeof(struct original) + strlen(path);
    member_put(&originals->index_by_path, path, json_integer((json_int_t)originals->count));
    LIST_ADD(&originals->arena, originals, (struct original){.path = arena_copy(&originals->arena, path)});
    return &originals->items[originals->count - 1];
}

/*
 * Notes PATH, which the tool sees as SEEN, unless it is noted or is the tool's own. The overlay goes on
 * showing a file that the tool has looked up, even after the host has removed it.
 */
static struct original *add_if_hosts(struct originals *originals, const char *path, const struct stat *seen)
{
    const struct original *known = originals_find(originals, path);
    struct file real = {path, *seen};
    if (known->existed)
        return NULL;
    bool is_in_layer = files_exist(originals->layer, path) || errno != ENOENT;
    /* The overlay can give a directory an inode number of its own. */
    bool is_hosts_directory =
        S_ISDIR(seen->st_mode) && files_stat(originals->workdir, path, &real.status) == 0;
    if (is_in_layer && (!is_hosts_directory || known->is_new))
        return NULL;
    struct original *added = find_or_add(originals, path);
    if (!added)
        return NULL;
    *added = (struct original){added->path, .existed = true, .inode = real.status.st_ino,
                               .changed = seen->st_ctim, .copy = *seen};
    added->had_writer = writers_clean_pages(originals->workdir, &real);
    return added;
}

/* The tool's removal of a new file can leave a whiteout only in a directory that the host has. */
static void add_if_new(struct originals *originals, const char *path)
{
    AUTO_FD int parent = files_open_parent(originals->workdir, path);
    if (parent < 0 || files_exist(originals->layer, path))
        return;
    struct original *original = find_or_add(originals, path);
    if (original)
        original->is_new = !original->existed;
}

/* Hashes the file, to tell later who changed it where timestamps cannot. KIND is the first access. */
static void note_contents(struct originals *originals, struct original *original, int view,
                          enum access_kind kind)
{
    off_t largest = LARGEST_ALWAYS_READ;
    if (originals->workdir_is_tmpfs && (kind != ACCESS_REMOVE || original->had_writer))
        largest = LARGEST_EARLY_COPY;
    else if (kind == ACCESS_REMOVE || kind == ACCESS_MOVE_FROM)
        return;
    if (originals->layer_is_tmpfs && original->opens)
        largest = LARGEST_EARLY_COPY;
    if (!S_ISREG(original->copy.st_mode) || original->copy.st_size > largest)
        return;
    AUTO_HASHER struct hasher hasher = {.arena = &originals->arena};
    if (content_fingerprint(&original->contents, &hasher, view,
                            &(struct file){original->path, original->copy}, ERROR_IGNORED) == 0)
        originals->bytes += FINGERPRINT_BYTES;
}

/* The rename of a directory moves all that is in it, with no system call for each file. */
static void note_tree(struct originals *originals, const char *path, int view)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    files_list(&files, &arena, view, path, ERROR_IGNORED);
    for (size_t i = 0; i < files.count; i++) {
        struct original *added = add_if_hosts(originals, files.items[i].path, &files.items[i].status);
        if (!added)
            continue;
        added->is_altered = true;
        note_contents(originals, added, view, ACCESS_MOVE_FROM);
    }
}

/* Copies up now, or a host's write between the record and the tool's open would pass for the tool's. */
static void copy_up(const struct originals *originals, struct original *original, int view)
{
    struct stat status;
    if (!S_ISREG(original->copy.st_mode) || original->copy.st_size > LARGEST_EARLY_COPY)
        return;
    AUTO_FD int fd = files_open(view, original->path, O_WRONLY);
    if (fd >= 0 && files_stat(originals->layer, original->path, &status) == 0)
        original->copy = status;
}

static bool is_untouched(const struct original *original)
{
    return original->existed && !original->opens && !original->is_altered;
}

static bool is_busy(const struct stat *status)
{
    return status->st_mtime >= time(NULL) - BUSY_SECONDS && status->st_mtime <= time(NULL) + 1;
}

/* A database is consistent only with its WAL of the same moment, which SQLite opens at its first query. */
static void copy_up_with_log(struct originals *originals, const char *path, int view)
{
    AUTO_ARENA struct arena arena = {0};
    const char *database = databases_strip_suffix(&arena, path, "-wal");
    if (!database)
        database = path;
    const char *paths[] = {database, arena_printf(&arena, "%s-wal", database)};
    AUTO_FD int lock = databases_pause_checkpoints(originals->workdir, database);
    for (size_t i = 0; i < COUNT(paths) && lock >= 0; i++) {
        struct stat status;
        if (files_stat(view, paths[i], &status) == 0)
            add_if_hosts(originals, paths[i], &status);
        struct original *original = find(originals, paths[i]);
        if (original && is_untouched(original))
            copy_up(originals, original, view);
    }
}

/* The tool is about to open PATH, which is the host's and has just been noted, for writing. */
static void prepare_open(struct originals *originals, const char *path, int view)
{
    copy_up_with_log(originals, path, view);
    struct original *original = find(originals, path);
    copy_up(originals, original, view);
    if (is_busy(&original->copy))
        files_await_clock(original->copy.st_mtim);
}

/* git takes the lock before it reads the index, or checks that it is still the one that it read. */
static void note_index(struct originals *originals, const struct classifier *files, const char *lock)
{
    AUTO_ARENA struct arena arena = {0};
    struct file index = {.path = arena_copy_n(&arena, lock, strlen(lock) - strlen(".lock"))};
    AUTO_FD int view = resolve_open(files->jail_root, files->plan->workdir);
    if (files_stat(view, index.path, &index.status) < 0)
        return;
    struct original *added = add_if_hosts(originals, index.path, &index.status);
    if (added)
        added->index = fingerprint_index(&originals->arena, view, &index);
}

/* One open for writing is allowed for: that of the SQLite connection which is now opening the WAL. */
static bool is_fresh_database(const struct originals *originals, const char *path, const char *log_path)
{
    const struct original *database = originals_find(originals, path),
                          *log = originals_find(originals, log_path);
    struct stat status;
    if (!(log->existed || log->is_new) || log->opens != 1)
        return false;
    if (files_stat(originals->layer, path, &status) < 0)
        return errno == ENOENT;
    /* Without a log of the host's, that SQLite may have written through a rollback journal. */
    return (log->existed && database->existed && database->opens == 1 && !database->is_altered) ||
           originals_is_unwritten(database, &status);
}

static void note_database(struct originals *originals, const char *path, enum access_kind kind)
{
    AUTO_ARENA struct arena arena = {0};
    const char *database = kind == ACCESS_OUTPUT ? databases_strip_suffix(&arena, path, "-shm") : NULL;
    if (database && is_fresh_database(originals, database, arena_printf(&arena, "%s-wal", database)))
        databases_note_opened(&originals->databases, originals->layer, database);
    database = kind == ACCESS_REMOVE ? databases_strip_suffix(&arena, path, "-wal") : NULL;
    if (database && !originals_find(originals, database)->is_altered)
        databases_note_closed(&originals->databases, originals->layer, database);
}

/* The call is about to act on PATH, which the tool sees as SEEN, or lacks if that is NULL. */
static void note_file(struct originals *originals, const char *path, const struct stat *seen, int view,
                      const struct access *access, bool only_opens)
{
    enum access_kind kind = access->kind;
    bool builds = is_building(originals, access->tid);
    if (seen && add_if_hosts(originals, path, seen) && only_opens)
        prepare_open(originals, path, view);
    if (!seen && (kind == ACCESS_CREATE || kind == ACCESS_OUTPUT || kind == ACCESS_MOVE_TO))
        add_if_new(originals, path);
    if (builds)
        find_or_add(originals, path);
    struct original *original = find(originals, path);
    if (!original)
        return;
    bool is_first = is_untouched(original);
    original->opens += only_opens;
    original->is_altered |= !only_opens;
    original->is_built = builds;
    if (is_first)
        note_contents(originals, original, view, kind);
    if (kind == ACCESS_MOVE_FROM && S_ISDIR(original->copy.st_mode))
        note_tree(originals, path, view);
}

static void note_access(struct originals *originals, const struct classifier *files,
                        const struct access *access, uint64_t open_flags)
{
    struct resolved file = lookup_file(files, access);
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
    AUTO_FD int view = file.error ? -1 : resolve_open(files->jail_root, workdir);
    note_file(originals, path, file.error ? NULL : &file.status, view, access, only_opens);
    note_database(originals, path, access->kind);
}

/* The source of a link is copied up and gets another name, and RENAME_EXCHANGE moves both its files. */
static enum access_kind effect_of(const struct trapped_call *trapped, enum access_kind kind)
{
    const struct watched_call *call = trapped->call;
    if (call->kind == CALL_LINK && kind == ACCESS_READ)
        return ACCESS_METADATA;
    if (call->kind == CALL_RENAME && call->flags &&
        trapped->request->data.args[call->flags - 1] & RENAME_EXCHANGE)
        return ACCESS_MOVE_FROM;
    return kind;
}

void originals_note(struct originals *originals, const struct classifier *files,
                    const struct trapped_call *trapped)
{
    const struct decoded *decoded = trapped->decoded;
    bool opens = call_opens(trapped->call->kind);
    for (size_t i = 0; i < decoded->access_count; i++) {
        struct access access = decoded->accesses[i];
        access.kind = effect_of(trapped, access.kind);
        if (access.kind == ACCESS_EXEC) {
            originals->has_build_tool |= is_build_tool(path_name(access.path));
            originals->last_thread = 0;
        } else if (access.kind != ACCESS_READ && access.kind != ACCESS_CONNECT) {
            note_access(originals, files, &access, opens ? decoded->open_flags : 0);
        }
    }
}

bool originals_is_same_file(const struct original *original, const struct stat *status)
{
    /* The overlay may put its layer's number in the upper half. */
    return (uint32_t)status->st_ino == (uint32_t)original->inode &&
           (S_ISDIR(original->copy.st_mode) || files_same_time(status->st_ctim, original->changed));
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
    json_decref(originals->index_by_path);
    databases_free(&originals->databases);
    arena_free(&originals->arena);
}
