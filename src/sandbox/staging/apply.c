/* Applies one side of a change to the workdir. */
#include "sandbox/staging/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/swaps.h"

/*
 * rename(2) cannot cross file systems. If the stage is on another, the slots are copied to a transit
 * directory in the workdir, and back. Marker files in the stage record the progress.
 */
enum mark {
    MARK_LOCAL,  /* there is no transit directory, and swaps may have begun */
    MARK_COPIED, /* the transit directory is complete, and swaps may have begun */
    MARK_SAVED,  /* the swaps are done, and what they displaced is in the stage */
    MARK_COUNT,
};

struct apply_state {
    const struct stage *stage;
    int workdir;
    enum side to;
    struct swaps swaps;
    char transit[96];
    struct arena arena;
};

static bool exists(int directory, const char *name)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static const char *mark_name(enum side to, enum mark mark)
{
    static const char *const names[][MARK_COUNT] = {
        [SIDE_OLD] = {"to-old.local", "to-old.stocked", "to-old.saved"},
        [SIDE_NEW] = {"to-new.local", "to-new.stocked", "to-new.saved"}};
    return names[to][mark];
}

static bool has_mark(struct apply_state *apply, enum mark mark)
{
    return exists(apply->stage->directory, mark_name(apply->to, mark));
}

static int set_mark(struct apply_state *apply, enum mark mark, bool set, struct error *err)
{
    int stage = apply->stage->directory;
    const char *name = mark_name(apply->to, mark);
    bool done;
    if (set)
        done = mknodat(stage, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST;
    else
        done = unlinkat(stage, name, 0) == 0 || errno == ENOENT;
    if (!done || fsync(stage) < 0)
        return error_set(err, errno, "note the progress in the state directory");
    return 0;
}

static int set_modes_and_sync(struct apply_state *apply, enum side to, struct error *err)
{
    struct file_list directories = {0};
    if (swaps_sync(&apply->swaps, err) < 0)
        return -1;
    for (size_t i = 0; i < apply->stage->record.directories.count; i++) {
        const struct kept_directory *kept = &apply->stage->record.directories.items[i];
        bool changes = kept->mode[SIDE_OLD] != kept->mode[SIDE_NEW];
        AUTO_FD int fd = files_open(apply->workdir, kept->path, O_RDONLY | O_DIRECTORY);
        if (changes && (fd < 0 || fchmod(fd, kept->mode[to]) < 0))
            return error_set(err, errno, "set the mode of %s", kept->path);
        if (fd >= 0)
            LIST_ADD(&apply->arena, &directories, (struct file){kept->path, {.st_mode = S_IFDIR}});
    }
    return files_sync(apply->workdir, &directories, err);
}

static enum apply_result revert(struct apply_state *apply, enum mark mark, struct error *err)
{
    struct error second;
    if (swaps_back(&apply->swaps, &second) == 0 && set_modes_and_sync(apply, !apply->to, &second) == 0 &&
        set_mark(apply, MARK_SAVED, false, &second) == 0 && set_mark(apply, mark, false, &second) == 0)
        return APPLY_REVERTED;
    error_append(err, "and going back failed too: %s", second.message);
    return APPLY_STUCK;
}

static int copy_slots(struct apply_state *apply, int from, int to, enum side side, struct error *err)
{
    if (files_remove(to, slot_directories[side], err) < 0)
        return -1;
    return content_copy(from, to, path_join(&apply->arena, "/", slot_directories[side]), false, err);
}

static int open_transit(const struct apply_state *apply)
{
    return openat(apply->workdir, apply->transit, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int fill_transit(struct apply_state *apply, struct error *err)
{
    if (files_remove(apply->workdir, apply->transit, err) < 0)
        return -1;
    AUTO_FD int transit = mkdirat(apply->workdir, apply->transit, 0700) < 0 ? -1 : open_transit(apply);
    if (transit < 0 || mkdirat(transit, slot_directories[!apply->to], 0700) < 0)
        return error_set(err, errno, "make %s in the workdir", apply->transit);
    if (copy_slots(apply, apply->stage->directory, transit, apply->to, err) < 0)
        return error_context(err, "bring the change to the workdir's file system");
    return 0;
}

/* With a transit directory, what the swaps displaced has yet to be copied to the stage. */
static int check_and_save(struct apply_state *apply, int holder, enum mark mark, struct error *err)
{
    if (mark == MARK_LOCAL)
        return swaps_check(&apply->swaps, err);
    if (copy_slots(apply, holder, apply->stage->directory, !apply->to, err) < 0)
        return error_context(err, "keep what it replaces in the state directory");
    return swaps_check(&apply->swaps, err) < 0 ? -1 : set_mark(apply, MARK_SAVED, true, err);
}

/* HOLDER has the slots: the stage for MARK_LOCAL, or the transit directory for MARK_COPIED. */
static enum apply_result swap_all(struct apply_state *apply, int holder, enum mark mark, bool has_begun,
                                  struct error *err)
{
    if (swaps_open(&apply->swaps, holder, apply->stage->directory, has_begun, err) < 0)
        return has_begun ? APPLY_STUCK : APPLY_REVERTED;
    if (set_mark(apply, mark, true, err) == 0 && swaps_forward(&apply->swaps, err) == 0 &&
        set_modes_and_sync(apply, apply->to, err) == 0 && check_and_save(apply, holder, mark, err) == 0)
        return APPLY_DONE;
    return revert(apply, mark, err);
}

static enum apply_result swap_from_transit(struct apply_state *apply, struct error *err)
{
    if (has_mark(apply, MARK_SAVED))
        return APPLY_DONE;
    bool has_begun = has_mark(apply, MARK_COPIED);
    if (!has_begun && fill_transit(apply, err) < 0)
        return APPLY_REVERTED;
    AUTO_FD int transit = open_transit(apply);
    return swap_all(apply, transit, MARK_COPIED, has_begun, err);
}

static int empty_slots(const struct apply_state *apply, enum side side, struct error *err)
{
    if (files_remove(apply->stage->directory, slot_directories[side], err) < 0)
        return -1;
    if (mkdirat(apply->stage->directory, slot_directories[side], 0700) < 0)
        return error_set(err, errno, "make the slots");
    return 0;
}

static enum apply_result apply_across_mounts(struct apply_state *apply, struct error *err)
{
    enum apply_result result = swap_from_transit(apply, err);
    struct error later, *report = result == APPLY_DONE ? err : &later;
    /* The side that is in the workdir has no slots. */
    if (result == APPLY_STUCK || files_remove(apply->workdir, apply->transit, report) < 0 ||
        empty_slots(apply, result == APPLY_DONE ? apply->to : !apply->to, report) < 0)
        return APPLY_STUCK;
    return result;
}

static bool is_local(struct apply_state *apply)
{
    struct statx ours, theirs;
    if (has_mark(apply, MARK_LOCAL) || has_mark(apply, MARK_COPIED))
        return has_mark(apply, MARK_LOCAL);
    return statx(apply->stage->directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &ours) == 0 &&
           statx(apply->workdir, "", AT_EMPTY_PATH, STATX_MNT_ID, &theirs) == 0 &&
           ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_dev_minor == theirs.stx_dev_minor;
}

int apply_prepare(const struct stage *stage, enum side to, struct error *err)
{
    struct apply_state apply = {.stage = stage, .to = to};
    int status = 0;
    for (enum mark mark = 0; mark < MARK_COUNT && status == 0; mark++)
        if (has_mark(&apply, mark))
            status = set_mark(&apply, mark, false, err);
    for (size_t i = 0; i < stage->record.swaps.count && status == 0; i++) {
        const struct swap *swap = &stage->record.swaps.items[i];
        if (swap->present[to] && !swap->is_skipped &&
            !exists(stage->directory, stage_slot(&apply.arena, to, i) + 1))
            status = error_set(err, 0, "its copy of %s is gone from the state directory", swap->path + 1);
    }
    arena_free(&apply.arena);
    return status;
}

/* git compares files with its index's mtime to decide which to read again, so that must not change. */
static bool may_get_new_time(const struct record *record, const struct file *file)
{
    return !S_ISDIR(file->status.st_mode) &&
           !(strcmp(path_name(file->path), "index") == 0 && strstr(file->path, ".git/")) &&
           !PATH_FIND(record->built, file->path);
}

static bool was_written_by_tool(const struct record *record, const struct file *file,
                                const struct file *replaced, struct timespec now)
{
    struct timespec time = file->status.st_mtim;
    return !clock_later(time, now) &&
           (!clock_later(record->began, time) || (replaced && clock_later(time, replaced->status.st_mtim)));
}

static int compare_times(const void *first, const void *second)
{
    struct timespec a = ((const struct file *)first)->status.st_mtim,
                    b = ((const struct file *)second)->status.st_mtim;
    return clock_later(a, b) - clock_later(b, a);
}

/* Every call updates the ctime too, even with UTIME_OMIT. */
static void set_time(int workdir, const struct file *file, struct timespec modified)
{
    AUTO_FD int parent = files_open_parent(workdir, file->path);
    utimensat(parent, path_name(file->path), (struct timespec[]){file->status.st_atim, modified},
              AT_SYMLINK_NOFOLLOW);
}

static void set_retimed(const struct record *record, int workdir, enum side to)
{
    for (size_t i = 0; i < record->retimed.count; i++) {
        const struct retimed_file *item = &record->retimed.items[i];
        struct file file = {.path = item->path};
        if (files_stat(workdir, file.path, &file.status) == 0 &&
            files_same_time(file.status.st_mtim, item->time[!to]))
            set_time(workdir, &file, item->time[to]);
    }
}

static struct timespec next_nanosecond(struct timespec time)
{
    if (time.tv_nsec == 999999999)
        return (struct timespec){time.tv_sec + 1, 0};
    return (struct timespec){time.tv_sec, time.tv_nsec + 1};
}

/*
 * The side TO is in place. Its files get the present time, in their old order, so that what was built from
 * the files that they replace is out of date. A build tool's output keeps its time, or it would seem newer
 * than its sources. So does, in a commit, a file that the tool backdated. REPLACED is sorted, maybe partial.
 */
static void renew_times(const struct record *record, int workdir, enum side to,
                        const struct file_list *replaced)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    for (size_t i = 0; i < record->swaps.count; i++)
        if (record->swaps.items[i].present[to] && !record->swaps.items[i].is_skipped)
            files_list(&files, &arena, workdir, record->swaps.items[i].path, ERROR_IGNORED);
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, compare_times);

    /*
     * A commit at the end of its call stays close to a direct run, since ninja and Python keep times in
     * files: it renews nothing after a build, and else nothing that is older than the first file replaced.
     */
    bool is_commit = to == SIDE_NEW && !record->was_undone, is_immediate = is_commit && record->is_due;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE bool *renews = memory_alloc(files.count + 1);
    const struct file *first = NULL;
    for (size_t i = 0; i < files.count; i++) {
        const struct file *file = &files.items[i];
        const struct file *old = PATH_FIND(*replaced, file->path);
        renews[i] =
            may_get_new_time(record, file) && (!is_commit || was_written_by_tool(record, file, old, now));
        if (!first && renews[i] && (!is_immediate || (old && !record->built.count)))
            first = file;
    }
    for (size_t i = 0; i < files.count; i++) {
        const struct file *file = &files.items[i];
        if (i > 0 && compare_times(file - 1, file) != 0)
            now = next_nanosecond(now);
        bool is_renewed = renews[i] && first && compare_times(file, first) >= 0;
        /* A rename updates only the top's ctime, but a running call must see every file as changed. */
        set_time(workdir, file, is_renewed ? now : (struct timespec){.tv_nsec = UTIME_OMIT});
    }
    set_retimed(record, workdir, to);
    if (first && !is_immediate)
        files_await_clock(now);
}

enum apply_result apply_side(const struct stage *stage, int workdir, enum side to,
                             const struct file_list *leaving, const struct writers *writers,
                             struct error *err)
{
    const struct record *record = &stage->record;
    struct fingerprint_list seen = {0};
    struct apply_state apply = {stage, workdir, to,
                                .swaps = {record, workdir, to, writers, .seen = leaving ? &seen : NULL}};
    for (size_t i = 0; leaving && i < leaving->count; i++)
        LIST_ADD(&apply.arena, &seen,
                 (struct fingerprint){leaving->items[i].path,
                                      fingerprint_stat(&apply.arena, &leaving->items[i].status)});
    snprintf(apply.transit, sizeof apply.transit, ".tooljail-%s", stage->name);

    /* A directory that others have changed keeps its new mtime. */
    AUTO_FREE bool *keeps_time = memory_alloc(record->directories.count);
    for (size_t i = 0; i < record->directories.count; i++) {
        struct timespec expected = record->directories.items[i].time[!to];
        struct stat status;
        keeps_time[i] = files_stat(workdir, record->directories.items[i].path, &status) == 0 &&
                        files_same_time(status.st_mtim, expected);
    }
    enum apply_result result;
    if (is_local(&apply))
        result = swap_all(&apply, stage->directory, MARK_LOCAL, has_mark(&apply, MARK_LOCAL), err);
    else
        result = apply_across_mounts(&apply, err);
    if (result == APPLY_DONE)
        renew_times(record, workdir, to, leaving ? leaving : &(struct file_list){0});
    swaps_close(&apply.swaps);
    for (size_t i = 0; i < record->directories.count && result != APPLY_STUCK; i++) {
        const struct kept_directory *kept = &record->directories.items[i];
        AUTO_FD int fd = keeps_time[i] ? files_open(workdir, kept->path, O_RDONLY | O_DIRECTORY) : -1;
        if (fd >= 0)
            futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT},
                                             kept->time[result == APPLY_DONE ? to : !to]});
    }
    arena_free(&apply.arena);
    return result;
}

void apply_detach_displaced_directories(const struct stage *stage, enum side to)
{
    static const char spare[] = "spare";
    AUTO_ARENA struct arena arena = {0};
    const char *name = slot_directories[!to], *path = path_join(&arena, "/", name);
    bool has_directory = false;
    for (size_t i = 0; i < stage->record.swaps.count && !has_directory; i++) {
        struct stat status;
        has_directory = stage->record.swaps.items[i].present[!to] &&
                        files_stat(stage->directory, stage_slot(&arena, !to, i), &status) == 0 &&
                        S_ISDIR(status.st_mode);
    }
    if (!has_directory || !exists(stage->directory, mark_name(to, MARK_LOCAL)) ||
        files_remove(stage->directory, spare, ERROR_IGNORED) < 0 ||
        mkdirat(stage->directory, spare, 0700) < 0)
        return;
    AUTO_FD int copies = openat(stage->directory, spare, O_PATH | O_CLOEXEC);
    if (content_copy(stage->directory, copies, path, true, ERROR_IGNORED) == 0)
        renameat2(copies, name, stage->directory, name, RENAME_EXCHANGE);
    files_remove(stage->directory, spare, ERROR_IGNORED);
}
