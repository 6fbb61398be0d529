/* Sets the mtimes of the files that apply_side has put in a workdir. */
#include "sandbox/staging/times.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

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

void times_set(const struct record *record, int workdir, enum side to, const struct file_list *replaced)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    struct error ignored;
    for (size_t i = 0; i < record->swaps.count; i++)
        if (record->swaps.items[i].present[to] && !record->swaps.items[i].is_skipped)
            files_list(&files, &arena, workdir, record->swaps.items[i].path, &ignored);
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
