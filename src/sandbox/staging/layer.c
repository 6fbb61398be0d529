/* Turns a dead jail's upper layer into a record and slots. */
#include "sandbox/staging/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/init/protocol.h"
#include "sandbox/staging/change_list.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/overlap.h"

struct layer_scan {
    const struct layer_request *request;
    struct stage *stage;
    struct record *record;
    struct arena *arena;
    struct hasher *hasher; /* NULL for a layer that is too large to keep */
    int upper;
    struct file_list layer;
    bool removes;                  /* whether the tool removed, moved or replaced anything that was there */
    struct string_list lost;       /* copied up from a file that is no longer there */
    struct string_list host_files; /* where the tool made and removed a file, and the host has one */
    struct overlap overlap;
    size_t refreshes; /* of git's index, among the changes that are listed */
    struct error *err;
};

static bool is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

static bool has_xattr(const struct layer_scan *scan, const struct file *file, const char *mark)
{
    AUTO_FD int fd = S_ISLNK(file->status.st_mode) ? -1 : files_open(scan->upper, file->path, O_RDONLY);
    return fd >= 0 && fgetxattr(fd, mark, NULL, 0) >= 0;
}

/* The supervisor writes these files for the tool, so originals.c has not seen them. */
static bool is_written_by_supervisor(const struct layer_scan *scan, const char *path)
{
    const struct layer_request *request = scan->request;
    return request->checked.count &&
           string_list_has(&request->checked,
                           arena_printf(scan->arena, "%s%s", request->plan->workdir, path));
}

/* Whether the change to PATH must stay out of the workdir. TYPE is what would be there, or 0. */
static bool is_forbidden(const struct layer_scan *scan, const char *path, mode_t type)
{
    const struct layer_request *request = scan->request;
    if (is_written_by_supervisor(scan, path))
        return false;
    const char *absolute = arena_printf(scan->arena, "%s%s", request->plan->workdir, path);
    const struct rule *rule = plan_forbids(request->plan, absolute, S_ISLNK(type));
    if (rule)
        request->skipped(request->owner, absolute, rule->key, rule->hint);
    bool special = type && !S_ISREG(type) && !S_ISDIR(type) && !S_ISLNK(type);
    if (special && !rule)
        request->skipped(request->owner, absolute, "built-in",
                         "only files, directories and symbolic links are committed");
    return rule || special;
}

/* Removes overlayfs's xattrs, and the setuid and setgid bits, which would lend out the caller's rights. */
static int sanitize(const struct layer_scan *scan, struct file *file)
{
    static const char *const marks[] = {"user.overlay.origin", "user.overlay.opaque", "user.overlay.impure"};
    mode_t mode = file->status.st_mode;
    if (S_ISLNK(mode))
        return 0;
    AUTO_FD int fd = files_open(scan->upper, file->path, O_RDONLY);
    for (size_t i = 0; i < COUNT(marks); i++)
        fremovexattr(fd, marks[i]);
    if (S_ISREG(mode))
        file->status.st_mode &= ~(mode_t)(S_ISUID | S_ISGID);
    if (fd < 0 || (file->status.st_mode != mode && fchmod(fd, file->status.st_mode & ALLPERMS) < 0))
        return error_set(scan->err, errno, "%s", file->path);
    return 0;
}

/* Removes it from the layer, and leaves its directory's time as the tool left it. */
static int leave_out(const struct layer_scan *scan, const char *path)
{
    struct stat status;
    AUTO_FD int parent = files_open_parent(scan->upper, path);
    if (parent < 0 || fstat(parent, &status) < 0)
        return error_set(scan->err, errno, "%s", path);
    if (files_remove(parent, path_name(path), scan->err) < 0)
        return -1;
    utimensat(parent, ".", (struct timespec[]){status.st_atim, status.st_mtim}, 0);
    return 0;
}

/* The index after all that lies beneath the entry at FIRST. */
static size_t end_of(const struct layer_scan *scan, size_t first)
{
    size_t end = first + 1;
    while (end < scan->layer.count && path_within(scan->layer.items[end].path, scan->layer.items[first].path))
        end++;
    return end;
}

/* Adds to OUT what may enter the workdir, of the entry at FIRST and beneath it. Deletes the rest. */
static int add_arriving(struct layer_scan *scan, size_t first, struct file_list *out)
{
    for (size_t i = first, end = end_of(scan, first); i < end;) {
        struct file file = scan->layer.items[i];
        if (i > first && (is_whiteout(&file.status) || is_forbidden(scan, file.path, file.status.st_mode))) {
            if (leave_out(scan, file.path) < 0)
                return -1;
            i = end_of(scan, i);
            continue;
        }
        struct fingerprint fingerprint = {.path = file.path};
        if (sanitize(scan, &file) < 0 ||
            (scan->hasher && fingerprint_contents(&fingerprint.text, scan->hasher, scan->upper, &file,
                                                  path_name(file.path), scan->err) < 0))
            return -1;
        LIST_ADD(scan->arena, &scan->record->fingerprints, fingerprint);
        LIST_ADD(scan->arena, out, file);
        i++;
    }
    return 0;
}

void layer_add_swap(struct stage *stage, const char *path, const struct file_list *leaving,
                    const struct file_list *arriving)
{
    struct record *record = &stage->record;
    change_list_add_swap(record, path, leaving, arriving);
    for (size_t i = 0; i < leaving->count; i++) {
        const struct file *file = &leaving->items[i];
        LIST_ADD(&record->arena, &record->old_files,
                 (struct fingerprint){file->path, fingerprint_stat(&record->arena, &file->status)});
        if (time_window_covers(&stage->window, file->status.st_ctim))
            LIST_ADD(&record->arena, &record->conflicts, file->path);
    }
}

static int add_swap(struct layer_scan *scan, const char *path, const struct file_list *arriving)
{
    struct record *record = scan->record;
    struct file_list leaving = {0};
    if (files_list(&leaving, scan->arena, scan->request->workdir, path, scan->err) < 0)
        return -1;
    if (!leaving.count && overlap_host_removed(&scan->overlap, path))
        LIST_ADD(scan->arena, &record->conflicts, path);
    size_t first = record->old_files.count;
    if (leaving.count || arriving->count)
        layer_add_swap(scan->stage, path, &leaving, arriving);
    for (size_t i = 0; i < leaving.count; i++) {
        const struct file *real = &leaving.items[i];
        const char *contents = overlap_contents_to_check(&scan->overlap, real->path);
        if (overlap_host_changed(&scan->overlap, real) && !is_written_by_supervisor(scan, real->path))
            LIST_ADD(scan->arena, &record->conflicts, real->path);
        else if (contents)
            record->old_files.items[first + i].text = contents;
    }
    return 0;
}

static int add_removal(struct layer_scan *scan, const char *path)
{
    scan->removes = true;
    return is_forbidden(scan, path, 0) ? 0 : add_swap(scan, path, &(struct file_list){0});
}

static bool has_same_contents(const struct layer_scan *scan, const struct file *file, const struct stat *real)
{
    const struct stat *status = &file->status;
    if (status->st_nlink > 1 || status->st_mode != real->st_mode || status->st_size != real->st_size)
        return false;
    /* A new time would also go to the file's other names, which may lie outside. */
    if (!files_same_time(status->st_mtim, real->st_mtim) && (real->st_nlink > 1 || !scan->hasher))
        return false;
    struct file original = {file->path, *real};
    return !scan->hasher ||
           content_is_same(scan->hasher, scan->upper, file, scan->request->workdir, &original);
}

/* Opening a file for writing copies it up, whether or not it is then changed. */
static bool stays_in_place(struct layer_scan *scan, const struct file *file, const struct stat *real)
{
    const struct overlap *overlap = &scan->overlap;
    if (!real)
        return overlap_host_removed(overlap, file->path) && overlap_only_opened(overlap, file);
    bool host_changed = overlap_host_changed(overlap, &(struct file){file->path, *real});
    if (host_changed && overlap_only_opened(overlap, file))
        return true;
    if (!has_same_contents(scan, file, real) || (host_changed && !overlap_is_one_change(overlap, file)))
        return false;
    if (!files_same_time(file->status.st_mtim, real->st_mtim) &&
        !is_forbidden(scan, file->path, file->status.st_mode)) {
        LIST_ADD(scan->arena, &scan->record->retimed,
                 (struct retimed_file){file->path, {real->st_mtim, file->status.st_mtim}});
        change_list_add(scan->record, file->path, false, CHANGE_MODIFIED);
    }
    return true;
}

/* git rewrites its index whenever it stats the files, so indexes are compared by their entries. */
static int add_index(struct layer_scan *scan, size_t index, const char *ours, const struct file *real)
{
    const char *theirs = fingerprint_index(scan->arena, scan->request->workdir, real);
    const char *base = originals_find(scan->request->originals, real->path)->index;
    bool is_refresh = theirs && strcmp(ours, theirs) == 0;
    struct file_list arriving = {0};
    if (!is_refresh && base && strcmp(ours, base) == 0)
        return 0;
    if (add_arriving(scan, index, &arriving) < 0)
        return -1;
    if (!is_refresh && !(base && theirs && strcmp(base, theirs) == 0))
        return add_swap(scan, real->path, &arriving);
    struct file leaving = *real;
    change_list_add_swap(scan->record, real->path, &(struct file_list){.items = &leaving, .count = 1},
                         &arriving);
    LIST_ADD(scan->arena, &scan->record->old_files, (struct fingerprint){real->path, theirs});
    scan->refreshes += is_refresh;
    return 0;
}

/* REAL is what the workdir has there, or NULL. */
static int add_replacement(struct layer_scan *scan, size_t index, const struct stat *real)
{
    const struct file *file = &scan->layer.items[index];
    struct file_list arriving = {0};
    if (string_list_has(&scan->overlap.only_read, file->path))
        return 0;
    if (real && is_whiteout(&file->status) &&
        overlap_removed_own(&scan->overlap, &(struct file){file->path, *real})) {
        LIST_ADD(scan->arena, &scan->host_files, file->path);
        return 0;
    }
    if (is_whiteout(&file->status))
        return add_removal(scan, file->path);
    const char *git_index = NULL;
    if (real && scan->hasher && strcmp(path_name(file->path), "index") == 0)
        git_index = fingerprint_index(scan->arena, scan->upper, file);
    if ((!git_index && stays_in_place(scan, file, real)) ||
        is_forbidden(scan, file->path, file->status.st_mode))
        return 0;
    bool is_copy = has_xattr(scan, file, "user.overlay.origin");
    scan->removes |= real && !is_copy;
    if (git_index)
        return add_index(scan, index, git_index, &(struct file){file->path, *real});
    /* A directory that the tool moved was made anew, so one that is a copy has lost its original. */
    struct string_list *list = S_ISDIR(file->status.st_mode) ? &scan->record->conflicts : &scan->lost;
    if (!real && is_copy)
        LIST_ADD(scan->arena, list, file->path);
    return add_arriving(scan, index, &arriving) < 0 ? -1 : add_swap(scan, file->path, &arriving);
}

/* It stays in place even if the tool removed it and made it anew: it may be a process's cwd. */
static int keep_directory(struct layer_scan *scan, const struct file *file, const struct stat *real,
                          bool opaque)
{
    struct record *record = scan->record;
    struct kept_directory kept = {file->path,
                                  {real->st_mode & ALLPERMS, file->status.st_mode & ALLPERMS},
                                  {real->st_mtim, file->status.st_mtim}};
    struct file directory = {file->path, *real};
    bool touched = overlap_host_changed(&scan->overlap, &directory);
    overlap_enter_directory(&scan->overlap, &directory,
                            !opaque && has_xattr(scan, file, "user.overlay.origin"));
    if (touched)
        kept.time[SIDE_NEW].tv_nsec = UTIME_OMIT;
    LIST_ADD(scan->arena, &record->directories, kept);
    if (kept.mode[SIDE_OLD] != kept.mode[SIDE_NEW]) {
        change_list_add(record, file->path, true, CHANGE_MODIFIED);
        if (touched)
            LIST_ADD(scan->arena, &record->conflicts, file->path);
    }

    struct string_list names = {0};
    if (opaque && files_names(&names, scan->arena, scan->request->workdir, file->path, scan->err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(scan->arena, file->path, names.items[i]);
        if (!files_exist(scan->upper, path) && add_removal(scan, path) < 0)
            return -1;
    }
    return 0;
}

static int compare_layer(struct layer_scan *scan)
{
    /* An opaque directory hides all of the workdir beneath it, though only its top is marked. */
    const char *opaque = NULL;
    for (size_t i = 0; i < scan->layer.count;) {
        const struct file *file = &scan->layer.items[i];
        struct stat real;
        bool present = files_stat(scan->request->workdir, file->path, &real) == 0;
        if (!present && errno != ENOENT)
            return error_set(scan->err, errno, "%s", file->path);
        if (!present || !S_ISDIR(real.st_mode) || !S_ISDIR(file->status.st_mode)) {
            if (add_replacement(scan, i, present ? &real : NULL) < 0)
                return -1;
            i = end_of(scan, i);
            continue;
        }
        if (!opaque || !path_within(file->path, opaque))
            opaque = has_xattr(scan, file, "user.overlay.opaque") ? file->path : NULL;
        if (keep_directory(scan, file, &real, opaque) < 0)
            return -1;
        i++;
    }
    return 0;
}

/* A copy with no original was moved there by the tool, or else the host has removed the original. */
static void note_lost_originals(struct layer_scan *scan)
{
    for (size_t i = 0; i < scan->lost.count && !scan->removes; i++) {
        char parent[PATH_MAX];
        struct stat status;
        if (files_stat(scan->request->workdir, path_parent(parent, scan->lost.items[i]), &status) < 0 ||
            time_window_covers(&scan->stage->window, status.st_ctim))
            LIST_ADD(scan->arena, &scan->record->conflicts, scan->lost.items[i]);
    }
}

/*
 * The host's NAME-wal, NAME-journal or NAME.lock belongs to its NAME, and would damage or overwrite the
 * tool's. A commit waits for the lock on git's index. The old files are sorted.
 */
static void note_locked_files(struct layer_scan *scan)
{
    static const char *const suffixes[] = {"-wal", "-journal", ".lock"};
    for (size_t i = 0; i < scan->host_files.count; i++) {
        const char *path = scan->host_files.items[i];
        for (size_t j = 0; j < COUNT(suffixes) && strcmp(path_name(path), "index.lock") != 0; j++) {
            const char *owner = databases_strip_suffix(scan->arena, path, suffixes[j]);
            if (owner && record_has_path(scan->record, owner))
                LIST_ADD(scan->arena, &scan->record->conflicts, path);
        }
    }
}

int layer_scan(struct stage *stage, const struct layer_request *request, uint64_t *bytes, struct error *err)
{
    AUTO_FD int upper = openat(stage->directory, OVERLAY_UPPER, O_PATH | O_CLOEXEC);
    struct record *record = &stage->record;
    struct layer_scan scan = {.request = request,
                              .stage = stage,
                              .record = record,
                              .arena = &record->arena,
                              .upper = upper,
                              .err = err};
    if (upper < 0)
        return error_set(err, errno, "open the layer");
    if (files_list(&scan.layer, scan.arena, upper, "/", err) < 0)
        return -1;
    /* No limit of time holds here, and a tool can clone files far faster than they can be read. */
    AUTO_HASHER struct hasher hasher = {.arena = scan.arena};
    uint64_t size = files_bytes(&scan.layer);
    scan.hasher = size <= request->disk_limit ? &hasher : NULL;
    scan.overlap = (struct overlap){request->originals, request->writers, &stage->window, scan.arena,
                                    .hasher = scan.hasher};
    overlap_find_readers(&scan.overlap);
    if (compare_layer(&scan) < 0)
        return -1;
    PATH_SORT(record->old_files);
    note_lost_originals(&scan);
    note_locked_files(&scan);
    if (scan.hasher)
        change_list_add_built(record, request->originals);
    /* A `git status` leaves nothing to review. */
    if (scan.refreshes == record->changes.count)
        record->changes.count = 0;
    PATH_SORT(record->changes);
    *bytes = size;
    return 0;
}

int layer_save(struct stage *stage, struct error *err)
{
    struct record *record = &stage->record;
    int directory = stage->directory;
    if (mkdirat(directory, slot_directories[SIDE_OLD], 0700) < 0 ||
        mkdirat(directory, slot_directories[SIDE_NEW], 0700) < 0)
        return error_set(err, errno, "make the slots");
    AUTO_FD int upper = openat(directory, OVERLAY_UPPER, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        const char *slot = stage_slot(&record->arena, SIDE_NEW, i) + 1;
        AUTO_FD int parent = swap->present[SIDE_NEW] ? files_open_parent(upper, swap->path) : -1;
        if (swap->present[SIDE_NEW] && renameat(parent, path_name(swap->path), directory, slot) < 0)
            return error_set(err, errno, "keep %s", swap->path);
    }
    struct file_list slots = {0};
    record->began = stage->window.began;
    PATH_SORT(record->old_files);
    if (stage_save_beside_record(stage, err) < 0 || files_remove(directory, OVERLAY_UPPER, err) < 0 ||
        files_remove(directory, OVERLAY_WORK, err) < 0 ||
        files_list(&slots, &record->arena, directory, "/", err) < 0 || files_sync(directory, &slots, err) < 0)
        return -1;
    return record_write(record, directory, err);
}
