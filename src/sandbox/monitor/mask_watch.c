/* Keeps the masks in place while the host changes files. */
#include "sandbox/monitor/mask_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/jail/update.h"
#include "sandbox/plan/secrets.h"

enum {
    MOST_DIRECTORIES = 4 * MASK_WATCH_MOST_SCANNED, /* with those that are made during the call */
    UNWATCHED_MS = 20,                              /* how often to rescan a directory that has no watch */
    SHORT_CALL_MS = 1000,
    CLOSING_US = 8000, /* what it takes to close an inotify(7) instance */
};

struct watched_directory {
    const char *path;
    int watch;            /* or -1 */
    struct timespec seen; /* all changes before this have been examined */
    bool is_replaced;     /* so it needs a new watch */
};

struct mask_watcher {
    struct mask_watch *mask_watch;
    struct arena arena;
    int events;
    bool has_unwatched, has_replaced;
    LIST(struct watched_directory) directories; /* once there are `events`, by their watches */
    json_t *known;                              /* under a tripwire: their paths, as keys */
    struct string_list made;                    /* new ones, which have yet to be added */
};

bool mask_watch_has_secret(struct mask_watch *mask_watch, const char *path)
{
    pthread_mutex_lock(&mask_watch->lock);
    bool found = json_object_get(mask_watch->secrets, path) != NULL;
    pthread_mutex_unlock(&mask_watch->lock);
    return found;
}

static bool may_be_secret(const struct plan *plan, const char *path)
{
    return name_lists_secret(&plan->project.names, path_name(path)) && scan_reaches(plan->workdir, path) &&
           !secret_is_granted(plan, path);
}

/* FILE is PATH in the jail. A file that the plan has seen, or that the tool has made, is not new. */
static bool is_new_secret(struct mask_watch *mask_watch, const char *path, int file)
{
    const struct plan *plan = mask_watch->files->plan;
    AUTO_ARENA struct arena arena = {0};
    struct statx status = {0};
    if (mask_watch_has_secret(mask_watch, path))
        return true;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0 ||
        S_ISLNK(status.stx_mode) ||
        clock_later(plan->began, (struct timespec){status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec}) ||
        touched_at(mask_watch->touched, path, status.stx_btime))
        return false;
    AUTO_SECRET struct secret_file secret =
        secret_read(&arena, name_lists_secret(&plan->project.names, path_name(path)), path, file);
    if (!secret.is_secret || (secret.mark && string_list_has(&plan->project.shown, secret.mark)))
        return false;
    pthread_mutex_lock(&mask_watch->lock);
    member_put(&mask_watch->secrets, path, json_true());
    pthread_mutex_unlock(&mask_watch->lock);
    return true;
}

/* Returns whether PATH is a secret that the host has made. */
static bool mask_if_needed(struct mask_watch *mask_watch, const char *path)
{
    const struct plan *plan = mask_watch->files->plan;
    const struct ruled_path *mask = plan_mask_at(plan, path);
    const struct rule *absent_name = plan_absent_name_at(plan, path);
    bool is_planned = mask && strcmp(mask->path, path) == 0, is_hidden = plan_hides(plan, path) != NULL;
    /* A reviewed name is masked by its copy, and git_writer.c replaces a configuration that it made. */
    bool is_protected = !mask && absent_name && !absent_name->reviews && !absent_name->is_git_config;
    if (!is_planned && !is_hidden && !is_protected && !may_be_secret(plan, path))
        return false;
    AUTO_FD int file = resolve_open(mask_watch->files->jail_root, path);
    if (file < 0 || fd_is_mount_point(file))
        return !is_planned && mask_watch_has_secret(mask_watch, path);
    bool is_secret = !is_planned && !is_hidden && !is_protected && is_new_secret(mask_watch, path, file);
    if (is_planned)
        jail_send(mask_watch->jail, JAIL_REPAIR, 0);
    else if (is_hidden || is_secret || is_protected)
        jail_send_mask(mask_watch->jail, file, is_hidden || is_secret);
    if (is_planned || is_hidden || is_secret || is_protected)
        mask_watch->has_asked = true;
    return is_secret;
}

struct notify_reply mask_watch_handle(void *owner, const struct trapped_call *trapped)
{
    const struct plan *plan = trapped->files->plan;
    for (size_t i = 0; i < trapped->decoded->access_count && trapped->call->kind != CALL_STAT; i++) {
        const struct access *access = &trapped->decoded->accesses[i];
        if (!name_lists_secret(&plan->project.names, path_name(access->path)))
            continue;
        struct resolved file = lookup_file(trapped->files, access);
        if (file.error || !may_be_secret(plan, file.path) || !mask_if_needed(owner, file.path))
            continue;
        AUTO_ARENA struct arena arena = {0};
        struct rule rule = secret_rule(&arena, file.path);
        classify_describe(trapped->finding, access, file.path, &rule);
        return notify_logged(notify_return(-EACCES));
    }
    return notify_not_mine;
}

static void note_directory(struct mask_watcher *watcher, const char *path, bool is_new)
{
    AUTO_ARENA struct arena arena = {0};
    const char *workdir = watcher->mask_watch->files->plan->workdir;
    void *known = watcher->known ? json_object_iter_at(watcher->known, path) : NULL;
    if (!watcher->mask_watch->has_tripwire || (known && !is_new) || !path_within(path, workdir) ||
        !scan_reaches(workdir, path_join(&arena, path, "any")))
        return;
    for (size_t i = 0; known && i < watcher->directories.count; i++)
        if (strcmp(watcher->directories.items[i].path, path) == 0)
            watcher->directories.items[i].is_replaced = watcher->has_replaced = true;
    if (known || json_object_size(watcher->known) >= MOST_DIRECTORIES)
        return;
    member_put(&watcher->known, path, json_true());
    LIST_ADD(&watcher->arena, &watcher->made, arena_copy(&watcher->arena, path));
}

static void rescan(struct mask_watcher *watcher, struct watched_directory *directory)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (lstat(directory->path, &status) < 0 || clock_later(directory->seen, status.st_ctim))
        return;
    directory->seen = now;
    AUTO_DIR DIR *listing = fd_open_directory(AT_FDCWD, directory->path);
    for (const struct dirent *entry; listing && (entry = fd_next_entry(listing));) {
        const char *path = path_join(&arena, directory->path, entry->d_name);
        mask_if_needed(watcher->mask_watch, path);
        if (entry->d_type == DT_DIR ||
            (entry->d_type == DT_UNKNOWN && lstat(path, &status) == 0 && S_ISDIR(status.st_mode)))
            note_directory(watcher, path, directory->is_replaced);
    }
}

static void add_directory(struct mask_watcher *watcher, const char *path)
{
    const struct classifier *files = watcher->mask_watch->files;
    if (mount_is_grant(plan_mount_at(files->plan, path)))
        LIST_ADD(
            &watcher->arena, &watcher->directories,
            (struct watched_directory){arena_copy(&watcher->arena, path), -1, files->plan->began, false});
}

static void choose_directories(struct mask_watcher *watcher)
{
    const struct plan *plan = watcher->mask_watch->files->plan;
    char parent[PATH_MAX];
    for (size_t i = 0; i < plan->masks.count; i++)
        add_directory(watcher, path_parent(parent, plan->masks.items[i].path));
    for (size_t i = 0; i < plan->absent_names.count; i++)
        add_directory(watcher, plan->absent_names.items[i].path);
    for (size_t i = 0; i < plan->hidden.count; i++)
        if (glob_is_literal(path_parent(parent, plan->hidden.items[i]->pattern), strlen(parent)))
            add_directory(watcher, parent);
    for (size_t i = 0; i < plan->project.directories.count && i < MASK_WATCH_MOST_SCANNED; i++)
        add_directory(watcher, plan->project.directories.items[i]);

    struct watched_directory *all = watcher->directories.items;
    if (all)
        watcher->directories.count = path_sort_unique(all, watcher->directories.count, sizeof *all);
    for (size_t i = 0; all && watcher->mask_watch->has_tripwire && i < watcher->directories.count; i++)
        member_put(&watcher->known, all[i].path, json_true());
}

static int by_watch(const void *left, const void *right)
{
    const struct watched_directory *a = left, *b = right;
    return (a->watch > b->watch) - (a->watch < b->watch);
}

static void add_watch(struct mask_watcher *watcher, struct watched_directory *directory)
{
    directory->watch =
        inotify_add_watch(watcher->events, directory->path,
                          IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW);
    watcher->has_unwatched |=
        directory->watch < 0 && (watcher->events < 0 || errno == ENOSPC || errno == ENOMEM);
    rescan(watcher, directory);
    directory->is_replaced = false;
}

/* For the directories that are new or replaced, and those that are then found in them. */
static void add_watches(struct mask_watcher *watcher)
{
    while (watcher->has_replaced || watcher->made.count) {
        watcher->has_replaced = false;
        size_t old = watcher->directories.count;
        for (size_t i = 0; i < watcher->made.count; i++)
            add_directory(watcher, watcher->made.items[i]);
        watcher->made.count = 0;
        for (size_t i = 0; i < watcher->directories.count; i++)
            if (i >= old || watcher->directories.items[i].is_replaced)
                add_watch(watcher, &watcher->directories.items[i]);
        if (watcher->directories.count)
            qsort(watcher->directories.items, watcher->directories.count, sizeof(struct watched_directory),
                  by_watch);
    }
}

/* Returns false if some were lost. It stops at those that had come when it began. */
static bool read_events(struct mask_watcher *watcher)
{
    _Alignas(struct inotify_event) char bytes[4096];
    AUTO_ARENA struct arena arena = {0};
    bool is_whole = true;
    int left = 0;
    ioctl(watcher->events, FIONREAD, &left);
    for (ssize_t at = 0, length = 0; (at < length || left > 0) && watcher->directories.count;) {
        if (at == length) {
            if ((length = read(watcher->events, bytes, sizeof bytes)) <= 0)
                return false;
            left -= (int)length;
            at = 0;
        }
        const struct inotify_event *event = (const void *)(bytes + at);
        const struct watched_directory *directory =
            bsearch(&(struct watched_directory){.watch = event->wd}, watcher->directories.items,
                    watcher->directories.count, sizeof *directory, by_watch);
        const char *path = directory && event->len ? path_join(&arena, directory->path, event->name) : NULL;
        is_whole &= !(event->mask & IN_Q_OVERFLOW);
        if (path)
            mask_if_needed(watcher->mask_watch, path);
        if (path && event->mask & IN_ISDIR)
            note_directory(watcher, path, true);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return is_whole;
}

static void rescan_directories(struct mask_watcher *watcher, bool includes_watched)
{
    for (size_t i = 0; i < watcher->directories.count; i++)
        if (includes_watched || watcher->directories.items[i].watch < 0)
            rescan(watcher, &watcher->directories.items[i]);
}

/* Locks. The thread and the observers share it. */
static struct mask_watcher *take_watcher(struct mask_watch *mask_watch)
{
    pthread_mutex_lock(&mask_watch->watcher_lock);
    if (!mask_watch->watcher) {
        mask_watch->watcher = memory_alloc(sizeof *mask_watch->watcher);
        *mask_watch->watcher = (struct mask_watcher){.mask_watch = mask_watch, .events = -1};
        choose_directories(mask_watch->watcher);
    }
    return mask_watch->watcher;
}

static void drop_watcher(struct mask_watch *mask_watch)
{
    pthread_mutex_lock(&mask_watch->watcher_lock);
    struct mask_watcher *watcher = mask_watch->watcher;
    mask_watch->watcher = NULL;
    pthread_mutex_unlock(&mask_watch->watcher_lock);
    if (!watcher)
        return;
    json_decref(watcher->known);
    arena_free(&watcher->arena);
    free(watcher);
}

/* Returns whether any directory has no watch. */
static bool examine(struct mask_watch *mask_watch, bool includes_unwatched)
{
    struct mask_watcher *watcher = take_watcher(mask_watch);
    bool has_lost = watcher->events >= 0 && !read_events(watcher);
    if (has_lost || includes_unwatched)
        rescan_directories(watcher, has_lost);
    add_watches(watcher);
    bool has_unwatched = watcher->has_unwatched;
    pthread_mutex_unlock(&mask_watch->watcher_lock);
    return has_unwatched;
}

void mask_watch_catch_up(struct mask_watch *mask_watch)
{
    uint64_t began_us = clock_now_us();
    examine(mask_watch, true);
    mask_watch->catching_up_us += clock_now_us() - began_us;
    if (atomic_exchange(&mask_watch->has_asked, false))
        jail_await_requests(mask_watch->jail);
}

/* A short call is spared CLOSING_US, unless going without has cost it as much. False once stopped. */
static bool poll_during_short_call(struct mask_watch *mask_watch)
{
    struct pollfd stop = {mask_watch->stop, POLLIN, 0};
    for (int waited = 0;
         waited < SHORT_CALL_MS && !mask_watch->is_urgent && mask_watch->catching_up_us < CLOSING_US;
         waited += UNWATCHED_MS) {
        examine(mask_watch, true);
        if (poll(&stop, 1, UNWATCHED_MS) > 0)
            return false;
    }
    return true;
}

static void follow_events(struct mask_watch *mask_watch, int events)
{
    struct mask_watcher *watcher = take_watcher(mask_watch);
    watcher->events = events;
    watcher->has_unwatched = false;
    for (size_t i = 0; i < watcher->directories.count; i++)
        watcher->directories.items[i].is_replaced = watcher->has_replaced = true;
    add_watches(watcher);
    bool has_unwatched = watcher->has_unwatched;
    pthread_mutex_unlock(&mask_watch->watcher_lock);
    struct pollfd fds[] = {{mask_watch->stop, POLLIN, 0}, {events, POLLIN, 0}};
    for (uint64_t due_us = 0; !fds[0].revents;) {
        poll(fds, COUNT(fds), has_unwatched ? UNWATCHED_MS : -1);
        bool is_due = has_unwatched && clock_now_us() >= due_us;
        if (is_due)
            due_us = clock_now_us() + UNWATCHED_MS * UINT64_C(1000);
        has_unwatched = examine(mask_watch, is_due);
    }
}

static void *watch_directories(void *argument)
{
    struct mask_watch *mask_watch = argument;
    int events = -1;
    if (mask_watch->has_events || poll_during_short_call(mask_watch)) {
        events = mask_watch->has_events ? mask_watch->events : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        follow_events(mask_watch, events);
    }
    drop_watcher(mask_watch);
    mask_watch->has_events = mask_watch->keeps_events && events >= 0;
    if (mask_watch->has_events)
        mask_watch->events = events;
    else
        fd_close(&events);
    return NULL;
}

bool mask_watch_has_hidden_file(const struct plan *plan)
{
    for (size_t i = 0; i < plan->masks.count; i++) {
        const struct ruled_path *mask = &plan->masks.items[i];
        if ((mask->rule->hides || mask->rule->copy) && mount_is_grant(plan_mount_at(plan, mask->path)))
            return true;
    }
    return false;
}

int mask_watch_start(struct mask_watch *mask_watch, struct error *err)
{
    mask_watch->stop = eventfd(0, EFD_CLOEXEC);
    if (mask_watch->stop < 0)
        return error_set(err, errno, "eventfd");
    if (thread_start(&mask_watch->thread, watch_directories, mask_watch, err) == 0)
        return 0;
    fd_close(&mask_watch->stop);
    return -1;
}

void mask_watch_stop(const struct mask_watch *mask_watch)
{
    if (mask_watch->thread.started)
        eventfd_write(mask_watch->stop, 1);
}

void mask_watch_join(struct mask_watch *mask_watch)
{
    if (!mask_watch->thread.started)
        return;
    thread_join(&mask_watch->thread);
    fd_close(&mask_watch->stop);
}

void mask_watch_rest(struct mask_watch *mask_watch)
{
    if (mask_watch->has_events)
        fd_close(&mask_watch->events);
    mask_watch->has_events = false;
}

void mask_watch_forget(struct mask_watch *mask_watch)
{
    drop_watcher(mask_watch);
    json_decref(mask_watch->secrets);
    mask_watch->secrets = NULL;
}

void mask_watch_free(struct mask_watch *mask_watch)
{
    mask_watch_rest(mask_watch);
    mask_watch_forget(mask_watch);
}
