/* Puts one side of a change into the workdir. */
#include "stage/exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "stage/content.h"

/*
 * No rename leads from another file system, so from there the slots are copied to a depot in the workdir,
 * and back. Marks in the stage say how far that has got.
 */
enum mark {
    MARK_LOCAL,   /* there is no depot, and swaps may have begun */
    MARK_STOCKED, /* the depot is complete, and swaps may have begun */
    MARK_SAVED,   /* the swaps are done, and what they displaced is in the stage */
};

struct exchange {
    const struct stage *stage;
    const struct record *record;
    int workdir;
    enum side to;
    bool resumed;
    char depot[96];
    struct arena arena;
};

static bool exists(int directory, const char *name)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static const char *mark_name(struct exchange *exchange, enum mark mark)
{
    static const char *const names[] = {"local", "stocked", "saved"};
    return arena_printf(&exchange->arena, "to-%s.%s", slot_directories[exchange->to], names[mark]);
}

static bool has_mark(struct exchange *exchange, enum mark mark)
{
    return exists(exchange->stage->directory, mark_name(exchange, mark));
}

static int set_mark(struct exchange *exchange, enum mark mark, bool set, struct error *err)
{
    int stage = exchange->stage->directory;
    const char *name = mark_name(exchange, mark);
    int status = set ? mknodat(stage, name, S_IFREG | 0600, 0) : unlinkat(stage, name, 0);
    if ((status < 0 && errno != (set ? EEXIST : ENOENT)) || fsync(stage) < 0)
        return error_set(err, errno, "note the progress in the state directory");
    return 0;
}

static int check_unchanged(const struct exchange *exchange, const char *path, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    if (files_list(&files, &arena, exchange->workdir, path, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++)
        if (clock_later(files.items[i].status.st_ctim, exchange->record->checked))
            return error_set(err, 0, "%s has changed since", files.items[i].path + 1);
    return 0;
}

/* A rename stamps only the top of a tree. To a call that is running, all of this has changed just now. */
static void stamp_arrivals(struct exchange *exchange)
{
    struct file_list files = {0};
    struct error ignored;
    for (size_t i = 0; i < exchange->record->swaps.count; i++)
        files_list(&files, &exchange->arena, exchange->workdir, exchange->record->swaps.items[i].path,
                   &ignored);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FD int parent = files_open_parent(exchange->workdir, files.items[i].path);
        struct timespec times[] = {files.items[i].status.st_atim, {.tv_nsec = UTIME_OMIT}};
        utimensat(parent, path_name(files.items[i].path), times, AT_SYMLINK_NOFOLLOW);
    }
}

/* Puts the side TO of one swap in place. It does only what is left to do, in either direction. */
static int swap_one(const struct exchange *exchange, const int slots[2], size_t index, enum side to,
                    struct error *err)
{
    const struct swap *swap = &exchange->record->swaps.items[index];
    const char *name = path_name(swap->path);
    char slot[32];
    snprintf(slot, sizeof slot, "%zu", index);
    bool arrives = swap->present[to] && exists(slots[to], slot);
    if (swap->present[to] && !arrives)
        return 0;
    bool leaves = swap->present[!to] && !exists(slots[!to], slot);
    if (leaves && exchange->resumed && to == exchange->to && check_unchanged(exchange, swap->path, err) < 0)
        return -1;
    AUTO_FD int parent = files_open_parent(exchange->workdir, swap->path);
    if ((leaves && renameat2(parent, name, slots[!to], slot, RENAME_NOREPLACE) < 0 && errno != ENOENT) ||
        (arrives && renameat2(slots[to], slot, parent, name, RENAME_NOREPLACE) < 0)) {
        error_format(err, parent < 0 ? ENOENT : errno, "%s", swap->path + 1);
        return err->code == EINVAL
                   ? error_advise(err,
                                  "this file system lacks RENAME_NOREPLACE; use tooljail diff with git apply")
                   : -1;
    }
    return 0;
}

static int set_modes_and_sync(struct exchange *exchange, enum side to, struct error *err)
{
    struct file_list directories = {0};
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

/* HOLDER has the slots: the stage, or the depot. */
static int swap_all(struct exchange *exchange, int holder, enum side to, struct error *err)
{
    enum {
        FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
    };
    AUTO_FD int old = openat(holder, slot_directories[SIDE_OLD], FLAGS),
                new = openat(holder, slot_directories[SIDE_NEW], FLAGS);
    if (old < 0 || new < 0)
        return error_set(err, errno, "open the slots");
    for (size_t i = 0; i < exchange->record->swaps.count; i++)
        if (swap_one(exchange, (const int[]){old, new}, i, to, err) < 0)
            return -1;
    if (fsync(old) < 0 || fsync(new) < 0)
        return error_set(err, errno, "sync the slots");
    return set_modes_and_sync(exchange, to, err);
}

static enum exchange_end revert(struct exchange *exchange, int holder, enum mark mark, struct error *err)
{
    struct error second;
    if (swap_all(exchange, holder, !exchange->to, &second) == 0 &&
        set_mark(exchange, MARK_SAVED, false, &second) == 0 && set_mark(exchange, mark, false, &second) == 0)
        return EXCHANGE_REVERTED;
    error_append(err, "and going back failed too: %s", second.message);
    return EXCHANGE_STUCK;
}

static enum exchange_end exchange_locally(struct exchange *exchange, struct error *err)
{
    int stage = exchange->stage->directory;
    if (set_mark(exchange, MARK_LOCAL, true, err) == 0 && swap_all(exchange, stage, exchange->to, err) == 0)
        return EXCHANGE_DONE;
    return revert(exchange, stage, MARK_LOCAL, err);
}

static int copy_slots(struct exchange *exchange, int from, int to, enum side side, struct error *err)
{
    if (files_remove(to, slot_directories[side], err) < 0)
        return -1;
    return content_copy(from, to, path_join(&exchange->arena, "/", slot_directories[side]), err);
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
    return set_mark(exchange, MARK_STOCKED, true, err);
}

static enum exchange_end exchange_from_depot(struct exchange *exchange, struct error *err)
{
    struct error ignored;
    if (!has_mark(exchange, MARK_STOCKED) && stock_depot(exchange, err) < 0)
        return set_mark(exchange, MARK_STOCKED, false, &ignored) < 0 ? EXCHANGE_STUCK : EXCHANGE_REVERTED;
    AUTO_FD int depot = open_depot(exchange);
    if (swap_all(exchange, depot, exchange->to, err) == 0) {
        if (copy_slots(exchange, depot, exchange->stage->directory, !exchange->to, err) < 0)
            error_prepend(err, "keep what it replaces in the state directory");
        else if (set_mark(exchange, MARK_SAVED, true, err) == 0)
            return EXCHANGE_DONE;
    }
    return revert(exchange, depot, MARK_STOCKED, err);
}

static int empty_slots(const struct exchange *exchange, enum side side, struct error *err)
{
    if (files_remove(exchange->stage->directory, slot_directories[side], err) < 0)
        return -1;
    return mkdirat(exchange->stage->directory, slot_directories[side], 0700) < 0
               ? error_set(err, errno, "make the slots")
               : 0;
}

static enum exchange_end exchange_across(struct exchange *exchange, struct error *err)
{
    enum exchange_end end =
        has_mark(exchange, MARK_SAVED) ? EXCHANGE_DONE : exchange_from_depot(exchange, err);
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

enum exchange_end exchange_run(const struct stage *stage, int workdir, enum side to, bool resumed,
                               struct error *err)
{
    const struct record *record = &stage->record;
    struct exchange exchange = {
        .stage = stage, .record = record, .workdir = workdir, .to = to, .resumed = resumed};
    snprintf(exchange.depot, sizeof exchange.depot, ".tooljail-%s", stage->name);

    /* A directory that others have changed keeps a time that says so. */
    AUTO_FREE bool *steady = memory_alloc(record->directories.count);
    for (size_t i = 0; i < record->directories.count; i++) {
        struct timespec expected = record->directories.items[i].time[!to];
        struct stat status;
        steady[i] = files_stat(workdir, record->directories.items[i].path, &status) == 0 &&
                    status.st_mtim.tv_sec == expected.tv_sec && status.st_mtim.tv_nsec == expected.tv_nsec;
    }
    enum exchange_end end =
        is_local(&exchange) ? exchange_locally(&exchange, err) : exchange_across(&exchange, err);
    if (end == EXCHANGE_DONE)
        stamp_arrivals(&exchange);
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
