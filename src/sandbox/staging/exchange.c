/* Puts one side of a change into the workdir. */
#include "sandbox/staging/exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/swaps.h"
#include "sandbox/staging/times.h"

/*
 * No rename leads from another file system, so from there the slots are copied to a depot in the workdir,
 * and back. Marks in the stage say how far that has got.
 */
enum mark {
    MARK_LOCAL,   /* there is no depot, and swaps may have begun */
    MARK_STOCKED, /* the depot is complete, and swaps may have begun */
    MARK_SAVED,   /* the swaps are done, and what they displaced is in the stage */
    MARK_COUNT,
};

struct exchange {
    const struct stage *stage;
    const struct record *record;
    int workdir;
    enum side to;
    struct swaps swaps;
    char depot[96];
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

static bool has_mark(struct exchange *exchange, enum mark mark)
{
    return exists(exchange->stage->directory, mark_name(exchange->to, mark));
}

static int set_mark(struct exchange *exchange, enum mark mark, bool set, struct error *err)
{
    int stage = exchange->stage->directory;
    const char *name = mark_name(exchange->to, mark);
    bool done;
    if (set)
        done = mknodat(stage, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST;
    else
        done = unlinkat(stage, name, 0) == 0 || errno == ENOENT;
    if (!done || fsync(stage) < 0)
        return error_set(err, errno, "note the progress in the state directory");
    return 0;
}

static int set_modes_and_sync(struct exchange *exchange, enum side to, struct error *err)
{
    struct file_list directories = {0};
    if (swaps_sync(&exchange->swaps, err) < 0)
        return -1;
    for (size_t i = 0; i < exchange->record->directories.count; i++) {
        const struct kept_directory *kept = &exchange->record->directories.items[i];
        bool changes = kept->mode[SIDE_OLD] != kept->mode[SIDE_NEW];
        AUTO_FD int fd = files_open(exchange->workdir, kept->path, O_RDONLY | O_DIRECTORY);
        if (changes && (fd < 0 || fchmod(fd, kept->mode[to]) < 0))
            return error_set(err, errno, "set the mode of %s", kept->path);
        if (fd >= 0)
            LIST_ADD(&exchange->arena, &directories, (struct file){kept->path, {.st_mode = S_IFDIR}});
    }
    return files_sync(exchange->workdir, &directories, err);
}

static enum exchange_end revert(struct exchange *exchange, enum mark mark, struct error *err)
{
    struct error second;
    if (swaps_back(&exchange->swaps, &second) == 0 &&
        set_modes_and_sync(exchange, !exchange->to, &second) == 0 &&
        set_mark(exchange, MARK_SAVED, false, &second) == 0 && set_mark(exchange, mark, false, &second) == 0)
        return EXCHANGE_REVERTED;
    error_append(err, "and going back failed too: %s", second.message);
    return EXCHANGE_STUCK;
}

static int copy_slots(struct exchange *exchange, int from, int to, enum side side, struct error *err)
{
    if (files_remove(to, slot_directories[side], err) < 0)
        return -1;
    return content_copy(from, to, path_join(&exchange->arena, "/", slot_directories[side]), false, err);
}

static int open_depot(const struct exchange *exchange)
{
    return openat(exchange->workdir, exchange->depot, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int stock_depot(struct exchange *exchange, struct error *err)
{
    if (files_remove(exchange->workdir, exchange->depot, err) < 0)
        return -1;
    AUTO_FD int depot = mkdirat(exchange->workdir, exchange->depot, 0700) < 0 ? -1 : open_depot(exchange);
    if (depot < 0 || mkdirat(depot, slot_directories[!exchange->to], 0700) < 0)
        return error_set(err, errno, "make %s in the workdir", exchange->depot);
    if (copy_slots(exchange, exchange->stage->directory, depot, exchange->to, err) < 0)
        return error_context(err, "bring the change to the workdir's file system");
    return 0;
}

/* From the depot, what the swaps displaced has yet to be copied to the stage. */
static int check_and_save(struct exchange *exchange, int holder, enum mark mark, struct error *err)
{
    if (mark == MARK_LOCAL)
        return swaps_check(&exchange->swaps, err);
    if (copy_slots(exchange, holder, exchange->stage->directory, !exchange->to, err) < 0)
        return error_context(err, "keep what it replaces in the state directory");
    return swaps_check(&exchange->swaps, err) < 0 ? -1 : set_mark(exchange, MARK_SAVED, true, err);
}

/* HOLDER has the slots: the stage for MARK_LOCAL, or the depot for MARK_STOCKED. */
static enum exchange_end swap_all(struct exchange *exchange, int holder, enum mark mark, bool has_begun,
                                  struct error *err)
{
    if (swaps_open(&exchange->swaps, holder, exchange->stage->directory, has_begun, err) < 0)
        return has_begun ? EXCHANGE_STUCK : EXCHANGE_REVERTED;
    if (set_mark(exchange, mark, true, err) == 0 && swaps_forward(&exchange->swaps, err) == 0 &&
        set_modes_and_sync(exchange, exchange->to, err) == 0 &&
        check_and_save(exchange, holder, mark, err) == 0)
        return EXCHANGE_DONE;
    return revert(exchange, mark, err);
}

static enum exchange_end exchange_from_depot(struct exchange *exchange, struct error *err)
{
    if (has_mark(exchange, MARK_SAVED))
        return EXCHANGE_DONE;
    bool has_begun = has_mark(exchange, MARK_STOCKED);
    if (!has_begun && stock_depot(exchange, err) < 0)
        return EXCHANGE_REVERTED;
    AUTO_FD int depot = open_depot(exchange);
    return swap_all(exchange, depot, MARK_STOCKED, has_begun, err);
}

static int empty_slots(const struct exchange *exchange, enum side side, struct error *err)
{
    if (files_remove(exchange->stage->directory, slot_directories[side], err) < 0)
        return -1;
    if (mkdirat(exchange->stage->directory, slot_directories[side], 0700) < 0)
        return error_set(err, errno, "make the slots");
    return 0;
}

static enum exchange_end exchange_across(struct exchange *exchange, struct error *err)
{
    enum exchange_end end = exchange_from_depot(exchange, err);
    struct error later, *report = end == EXCHANGE_DONE ? err : &later;
    /* The side that is in the workdir has no slots. */
    if (end == EXCHANGE_STUCK || files_remove(exchange->workdir, exchange->depot, report) < 0 ||
        empty_slots(exchange, end == EXCHANGE_DONE ? exchange->to : !exchange->to, report) < 0)
        return EXCHANGE_STUCK;
    return end;
}

static bool is_local(struct exchange *exchange)
{
    struct statx ours, theirs;
    if (has_mark(exchange, MARK_LOCAL) || has_mark(exchange, MARK_STOCKED))
        return has_mark(exchange, MARK_LOCAL);
    return statx(exchange->stage->directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &ours) == 0 &&
           statx(exchange->workdir, "", AT_EMPTY_PATH, STATX_MNT_ID, &theirs) == 0 &&
           ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_dev_minor == theirs.stx_dev_minor;
}

int exchange_prepare(const struct stage *stage, enum side to, struct error *err)
{
    struct exchange exchange = {.stage = stage, .to = to};
    int status = 0;
    for (enum mark mark = 0; mark < MARK_COUNT && status == 0; mark++)
        if (has_mark(&exchange, mark))
            status = set_mark(&exchange, mark, false, err);
    for (size_t i = 0; i < stage->record.swaps.count && status == 0; i++) {
        const struct swap *swap = &stage->record.swaps.items[i];
        if (swap->present[to] && !swap->is_skipped &&
            !exists(stage->directory, stage_slot(&exchange.arena, to, i) + 1))
            status = error_set(err, 0, "its copy of %s is gone from the state directory", swap->path + 1);
    }
    arena_free(&exchange.arena);
    return status;
}

enum exchange_end exchange_run(const struct stage *stage, int workdir, enum side to,
                               const struct file_list *leaving, const struct writers *writers,
                               struct error *err)
{
    const struct record *record = &stage->record;
    struct fingerprint_list seen = {0};
    struct exchange exchange = {stage, record, workdir, to,
                                .swaps = {record, workdir, to, writers, .seen = leaving ? &seen : NULL}};
    for (size_t i = 0; leaving && i < leaving->count; i++)
        LIST_ADD(&exchange.arena, &seen,
                 (struct fingerprint){leaving->items[i].path,
                                      fingerprint_stamp(&exchange.arena, &leaving->items[i].status)});
    snprintf(exchange.depot, sizeof exchange.depot, ".tooljail-%s", stage->name);

    /* A directory that others have changed keeps a time that says so. */
    AUTO_FREE bool *steady = memory_alloc(record->directories.count);
    for (size_t i = 0; i < record->directories.count; i++) {
        struct timespec expected = record->directories.items[i].time[!to];
        struct stat status;
        steady[i] = files_stat(workdir, record->directories.items[i].path, &status) == 0 &&
                    files_same_time(status.st_mtim, expected);
    }
    enum exchange_end end;
    if (is_local(&exchange))
        end = swap_all(&exchange, stage->directory, MARK_LOCAL, has_mark(&exchange, MARK_LOCAL), err);
    else
        end = exchange_across(&exchange, err);
    if (end == EXCHANGE_DONE)
        times_set(record, workdir, to, leaving ? leaving : &(struct file_list){0});
    swaps_close(&exchange.swaps);
    for (size_t i = 0; i < record->directories.count && end != EXCHANGE_STUCK; i++) {
        const struct kept_directory *kept = &record->directories.items[i];
        AUTO_FD int fd = steady[i] ? files_open(workdir, kept->path, O_RDONLY | O_DIRECTORY) : -1;
        if (fd >= 0)
            futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT},
                                             kept->time[end == EXCHANGE_DONE ? to : !to]});
    }
    arena_free(&exchange.arena);
    return end;
}

void exchange_remove_left_directories(const struct stage *stage, enum side to)
{
    static const char spare[] = "spare";
    AUTO_ARENA struct arena arena = {0};
    const char *name = slot_directories[!to], *path = path_join(&arena, "/", name);
    bool has_directory = false;
    struct error ignored;
    for (size_t i = 0; i < stage->record.swaps.count && !has_directory; i++) {
        struct stat status;
        has_directory = stage->record.swaps.items[i].present[!to] &&
                        files_stat(stage->directory, stage_slot(&arena, !to, i), &status) == 0 &&
                        S_ISDIR(status.st_mode);
    }
    if (!has_directory || !exists(stage->directory, mark_name(to, MARK_LOCAL)) ||
        files_remove(stage->directory, spare, &ignored) < 0 || mkdirat(stage->directory, spare, 0700) < 0)
        return;
    AUTO_FD int copies = openat(stage->directory, spare, O_PATH | O_CLOEXEC);
    if (content_copy(stage->directory, copies, path, true, &ignored) == 0)
        renameat2(copies, name, stage->directory, name, RENAME_EXCHANGE);
    files_remove(stage->directory, spare, &ignored);
}
