/* Turns a dead jail's overlay layer into a record and slots. */
#include "sandbox/staging/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/init/protocol.h"
#include "sandbox/staging/change_list.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/overlap.h"

struct sealer {
    const struct seal_request *request;
    struct stage *stage;
    struct record *record;
    struct arena *arena;
    struct hasher *hasher; /* NULL for a layer that is too large to keep */
    int upper;
    struct file_list layer;
    bool removes;                 /* whether the tool removed, moved or replaced anything that was there */
    struct string_list lost;      /* copied up from a file that is no longer there */
    struct string_list hosts_own; /* where the tool made and removed a file, and the host has one */
    struct overlap overlap;
    size_t refreshes; /* of git's index, among the changes that are listed */
    struct error *err;
};

static bool is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

static bool has_mark(const struct sealer *sealer, const struct file *file, const char *mark)
{
    AUTO_FD int fd = S_ISLNK(file->status.st_mode) ? -1 : files_open(sealer->upper, file->path, O_RDONLY);
    return fd >= 0 && fgetxattr(fd, mark, NULL, 0) >= 0;
}

/* Whether the change to PATH must stay out of the workdir. TYPE is what would be there, or 0. */
static bool is_barred(const struct sealer *sealer, const char *path, mode_t type)
{
    const struct seal_request *request = sealer->request;
    const char *absolute = arena_printf(sealer->arena, "%s%s", request->plan->workdir, path);
    if (string_list_has(&request->checked, absolute))
        return false;
    const struct rule *rule = plan_forbids(request->plan, absolute, S_ISLNK(type));
    if (rule)
        request->skipped(request->owner, absolute, rule->key, rule->hint);
    bool special = type && !S_ISREG(type) && !S_ISDIR(type) && !S_ISLNK(type);
    if (special && !rule)
        request->skipped(request->owner, absolute, "built-in",
                         "only files, directories and symbolic links are committed");
    return rule || special;
}

/* Takes off the overlay's marks, and the bits that would lend the owner's rights to whoever runs it. */
static int clean(const struct sealer *sealer, struct file *file)
{
    static const char *const marks[] = {"user.overlay.origin", "user.overlay.opaque", "user.overlay.impure"};
    mode_t mode = file->status.st_mode;
    if (S_ISLNK(mode))
        return 0;
    AUTO_FD int fd = files_open(sealer->upper, file->path, O_RDONLY);
    for (size_t i = 0; i < COUNT(marks); i++)
        fremovexattr(fd, marks[i]);
    if (S_ISREG(mode))
        file->status.st_mode &= ~(mode_t)(S_ISUID | S_ISGID);
    if (fd < 0 || (file->status.st_mode != mode && fchmod(fd, file->status.st_mode & ALLPERMS) < 0))
        return error_set(sealer->err, errno, "%s", file->path);
    return 0;
}

/* Removes it from the layer, and leaves its directory's time as the tool left it. */
static int leave_out(const struct sealer *sealer, const char *path)
{
    struct stat status;
    AUTO_FD int parent = files_open_parent(sealer->upper, path);
    if (parent < 0 || fstat(parent, &status) < 0)
        return error_set(sealer->err, errno, "%s", path);
    if (files_remove(parent, path_name(path), sealer->err) < 0)
        return -1;
    utimensat(parent, ".", (struct timespec[]){status.st_atim, status.st_mtim}, 0);
    return 0;
}

/* The index after all that lies beneath the entry at FIRST. */
static size_t end_of(const struct sealer *sealer, size_t first)
{
    size_t end = first + 1;
    while (end < sealer->layer.count &&
           path_within(sealer->layer.items[end].path, sealer->layer.items[first].path))
        end++;
    return end;
}

/* What of the entry at FIRST, and beneath it, will arrive in the workdir. */
static int admit(struct sealer *sealer, size_t first, struct file_list *out)
{
    for (size_t i = first, end = end_of(sealer, first); i < end;) {
        struct file file = sealer->layer.items[i];
        if (i > first && (is_whiteout(&file.status) || is_barred(sealer, file.path, file.status.st_mode))) {
            if (leave_out(sealer, file.path) < 0)
                return -1;
            i = end_of(sealer, i);
            continue;
        }
        struct fingerprint fingerprint = {.path = file.path};
        if (clean(sealer, &file) < 0 ||
            (sealer->hasher && fingerprint_contents(&fingerprint.text, sealer->hasher, sealer->upper, &file,
                                                    path_name(file.path), sealer->err) < 0))
            return -1;
        LIST_ADD(sealer->arena, &sealer->record->fingerprints, fingerprint);
        LIST_ADD(sealer->arena, out, file);
        i++;
    }
    return 0;
}

void seal_add_swap(struct stage *stage, const char *path, const struct file_list *leaving,
                   const struct file_list *arriving)
{
    struct record *record = &stage->record;
    change_list_add_swap(record, path, leaving, arriving);
    for (size_t i = 0; i < leaving->count; i++) {
        const struct file *file = &leaving->items[i];
        LIST_ADD(&record->arena, &record->old_files,
                 (struct fingerprint){file->path, fingerprint_stamp(&record->arena, &file->status)});
        if (period_covers(&stage->period, file->status.st_ctim))
            LIST_ADD(&record->arena, &record->conflicts, file->path);
    }
}

/* The supervisor writes these for the tool, so they have no original. */
static bool is_checked(const struct sealer *sealer, const char *path)
{
    const struct seal_request *request = sealer->request;
    return request->checked.count &&
           string_list_has(&request->checked,
                           arena_printf(sealer->arena, "%s%s", request->plan->workdir, path));
}

static int add_swap(struct sealer *sealer, const char *path, const struct file_list *arriving)
{
    struct record *record = sealer->record;
    struct file_list leaving = {0};
    if (files_list(&leaving, sealer->arena, sealer->request->workdir, path, sealer->err) < 0)
        return -1;
    if (!leaving.count && overlap_host_removed(&sealer->overlap, path))
        LIST_ADD(sealer->arena, &record->conflicts, path);
    size_t first = record->old_files.count;
    if (leaving.count || arriving->count)
        seal_add_swap(sealer->stage, path, &leaving, arriving);
    for (size_t i = 0; i < leaving.count; i++) {
        const struct file *real = &leaving.items[i];
        const char *contents = overlap_unstamped_contents(&sealer->overlap, real->path);
        if (overlap_host_changed(&sealer->overlap, real) && !is_checked(sealer, real->path))
            LIST_ADD(sealer->arena, &record->conflicts, real->path);
        else if (contents)
            record->old_files.items[first + i].text = contents;
    }
    return 0;
}

static int add_removal(struct sealer *sealer, const char *path)
{
    sealer->removes = true;
    return is_barred(sealer, path, 0) ? 0 : add_swap(sealer, path, &(struct file_list){0});
}

static bool has_same_contents(const struct sealer *sealer, const struct file *file, const struct stat *real)
{
    const struct stat *status = &file->status;
    const char *ours, *theirs;
    struct error ignored;
    if (status->st_nlink > 1 || status->st_mode != real->st_mode || status->st_size != real->st_size)
        return false;
    /* A new time would also go to the file's other names, which may lie outside. */
    if (!files_same_time(status->st_mtim, real->st_mtim) && (real->st_nlink > 1 || !sealer->hasher))
        return false;
    if (!sealer->hasher)
        return true;
    struct file original = {file->path, *real};
    return content_fingerprint(&ours, sealer->hasher, sealer->upper, file, &ignored) == 0 &&
           content_fingerprint(&theirs, sealer->hasher, sealer->request->workdir, &original, &ignored) == 0 &&
           strcmp(ours, theirs) == 0;
}

/* Opening a file for writing copies it up, whether or not it is then changed. */
static bool stays_in_place(struct sealer *sealer, const struct file *file, const struct stat *real)
{
    const struct overlap *overlap = &sealer->overlap;
    if (!real)
        return overlap_host_removed(overlap, file->path) && overlap_only_opened(overlap, file);
    bool host_changed = overlap_host_changed(overlap, &(struct file){file->path, *real});
    if (host_changed && overlap_only_opened(overlap, file))
        return true;
    if (!has_same_contents(sealer, file, real) || (host_changed && !overlap_is_one_change(overlap, file)))
        return false;
    if (!files_same_time(file->status.st_mtim, real->st_mtim) &&
        !is_barred(sealer, file->path, file->status.st_mode)) {
        LIST_ADD(sealer->arena, &sealer->record->retimed,
                 (struct retimed_file){file->path, {real->st_mtim, file->status.st_mtim}});
        change_list_add(sealer->record, file->path, false, CHANGE_MODIFIED);
    }
    return true;
}

/* git writes its index anew whenever it looks at the files, so the host's is judged by its entries. */
static int add_index(struct sealer *sealer, size_t index, const char *ours, const struct file *real)
{
    const char *theirs = fingerprint_index(sealer->arena, sealer->request->workdir, real);
    const char *base = originals_find(sealer->request->originals, real->path)->index;
    bool is_refresh = theirs && strcmp(ours, theirs) == 0;
    struct file_list arriving = {0};
    if (!is_refresh && base && strcmp(ours, base) == 0)
        return 0;
    if (admit(sealer, index, &arriving) < 0)
        return -1;
    if (!is_refresh && !(base && theirs && strcmp(base, theirs) == 0))
        return add_swap(sealer, real->path, &arriving);
    struct file leaving = *real;
    change_list_add_swap(sealer->record, real->path, &(struct file_list){.items = &leaving, .count = 1},
                         &arriving);
    LIST_ADD(sealer->arena, &sealer->record->old_files, (struct fingerprint){real->path, theirs});
    sealer->refreshes += is_refresh;
    return 0;
}

/* REAL is what the workdir has there, or NULL. */
static int add_replacement(struct sealer *sealer, size_t index, const struct stat *real)
{
    const struct file *file = &sealer->layer.items[index];
    struct file_list arriving = {0};
    if (string_list_has(&sealer->overlap.only_read, file->path))
        return 0;
    if (real && is_whiteout(&file->status) &&
        overlap_removed_own(&sealer->overlap, &(struct file){file->path, *real})) {
        LIST_ADD(sealer->arena, &sealer->hosts_own, file->path);
        return 0;
    }
    if (is_whiteout(&file->status))
        return add_removal(sealer, file->path);
    const char *git_index = NULL;
    if (real && sealer->hasher && strcmp(path_name(file->path), "index") == 0)
        git_index = fingerprint_index(sealer->arena, sealer->upper, file);
    if ((!git_index && stays_in_place(sealer, file, real)) ||
        is_barred(sealer, file->path, file->status.st_mode))
        return 0;
    bool is_copy = has_mark(sealer, file, "user.overlay.origin");
    sealer->removes |= real && !is_copy;
    if (git_index)
        return add_index(sealer, index, git_index, &(struct file){file->path, *real});
    /* A directory that the tool has moved was made anew for that, and is no copy. */
    struct string_list *doubted = S_ISDIR(file->status.st_mode) ? &sealer->record->conflicts : &sealer->lost;
    if (!real && is_copy)
        LIST_ADD(sealer->arena, doubted, file->path);
    return admit(sealer, index, &arriving) < 0 ? -1 : add_swap(sealer, file->path, &arriving);
}

/* It stays in place even if the tool removed it and made it anew: someone may be standing in it. */
static int keep_directory(struct sealer *sealer, const struct file *file, const struct stat *real,
                          bool opaque)
{
    struct record *record = sealer->record;
    struct kept_directory kept = {file->path,
                                  {real->st_mode & ALLPERMS, file->status.st_mode & ALLPERMS},
                                  {real->st_mtim, file->status.st_mtim}};
    struct file directory = {file->path, *real};
    bool touched = overlap_host_changed(&sealer->overlap, &directory);
    overlap_enter_directory(&sealer->overlap, &directory,
                            !opaque && has_mark(sealer, file, "user.overlay.origin"));
    if (touched)
        kept.time[SIDE_NEW].tv_nsec = UTIME_OMIT;
    LIST_ADD(sealer->arena, &record->directories, kept);
    if (kept.mode[SIDE_OLD] != kept.mode[SIDE_NEW]) {
        change_list_add(record, file->path, true, CHANGE_MODIFIED);
        if (touched)
            LIST_ADD(sealer->arena, &record->conflicts, file->path);
    }

    struct string_list names = {0};
    if (opaque && files_names(&names, sealer->arena, sealer->request->workdir, file->path, sealer->err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(sealer->arena, file->path, names.items[i]);
        struct stat status;
        if (files_stat(sealer->upper, path, &status) < 0 && add_removal(sealer, path) < 0)
            return -1;
    }
    return 0;
}

static int compare_layer(struct sealer *sealer)
{
    /* An opaque directory hides all of the workdir beneath it, though only its top is marked. */
    const char *opaque = NULL;
    for (size_t i = 0; i < sealer->layer.count;) {
        const struct file *file = &sealer->layer.items[i];
        struct stat real;
        bool present = files_stat(sealer->request->workdir, file->path, &real) == 0;
        if (!present && errno != ENOENT)
            return error_set(sealer->err, errno, "%s", file->path);
        if (!present || !S_ISDIR(real.st_mode) || !S_ISDIR(file->status.st_mode)) {
            if (add_replacement(sealer, i, present ? &real : NULL) < 0)
                return -1;
            i = end_of(sealer, i);
            continue;
        }
        if (!opaque || !path_within(file->path, opaque))
            opaque = has_mark(sealer, file, "user.overlay.opaque") ? file->path : NULL;
        if (keep_directory(sealer, file, &real, opaque) < 0)
            return -1;
        i++;
    }
    return 0;
}

/* A copy with no original beneath it was moved there by the tool, or else the host has removed the original.
 */
static void note_lost_originals(struct sealer *sealer)
{
    for (size_t i = 0; i < sealer->lost.count && !sealer->removes; i++) {
        char parent[PATH_MAX];
        struct stat status;
        if (files_stat(sealer->request->workdir, path_parent(parent, sealer->lost.items[i]), &status) < 0 ||
            period_covers(&sealer->stage->period, status.st_ctim))
            LIST_ADD(sealer->arena, &sealer->record->conflicts, sealer->lost.items[i]);
    }
}

/*
 * The host's NAME-wal, NAME-journal or NAME.lock belongs to its NAME, and would damage or overwrite the
 * tool's. A commit waits for the lock on git's index. The old files are sorted.
 */
static void note_locked_files(struct sealer *sealer)
{
    static const char *const suffixes[] = {"-wal", "-journal", ".lock"};
    for (size_t i = 0; i < sealer->hosts_own.count; i++) {
        const char *path = sealer->hosts_own.items[i];
        for (size_t j = 0; j < COUNT(suffixes) && strcmp(path_name(path), "index.lock") != 0; j++) {
            const char *owner = databases_owner(sealer->arena, path, suffixes[j]);
            if (owner && record_has_path(sealer->record, owner))
                LIST_ADD(sealer->arena, &sealer->record->conflicts, path);
        }
    }
}

int seal_read(struct stage *stage, const struct seal_request *request, uint64_t *bytes, struct error *err)
{
    AUTO_FD int upper = openat(stage->directory, OVERLAY_UPPER, O_PATH | O_CLOEXEC);
    struct record *record = &stage->record;
    struct sealer sealer = {.request = request,
                            .stage = stage,
                            .record = record,
                            .arena = &record->arena,
                            .upper = upper,
                            .err = err};
    if (upper < 0)
        return error_set(err, errno, "open the layer");
    if (files_list(&sealer.layer, sealer.arena, upper, "/", err) < 0)
        return -1;
    /* No limit of time holds here, and a tool can clone files far faster than they can be read. */
    AUTO_HASHER struct hasher hasher = {.arena = sealer.arena};
    uint64_t size = files_bytes(&sealer.layer);
    sealer.hasher = size <= request->disk_limit ? &hasher : NULL;
    sealer.overlap = (struct overlap){request->originals, request->writers, &stage->period, sealer.arena,
                                      .hasher = sealer.hasher};
    overlap_find_readers(&sealer.overlap);
    if (compare_layer(&sealer) < 0)
        return -1;
    PATH_SORT(record->old_files);
    note_lost_originals(&sealer);
    note_locked_files(&sealer);
    if (sealer.hasher)
        change_list_add_built(record, request->originals);
    /* A `git status` leaves nothing to review. */
    if (sealer.refreshes == record->changes.count)
        record->changes.count = 0;
    PATH_SORT(record->changes);
    *bytes = size;
    return 0;
}

int seal_write(struct stage *stage, struct error *err)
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
    record->began = stage->period.began;
    PATH_SORT(record->old_files);
    if (stage_note_sealed(stage, err) < 0 || files_remove(directory, OVERLAY_UPPER, err) < 0 ||
        files_remove(directory, OVERLAY_WORK, err) < 0 ||
        files_list(&slots, &record->arena, directory, "/", err) < 0 || files_sync(directory, &slots, err) < 0)
        return -1;
    return record_write(record, directory, err);
}
