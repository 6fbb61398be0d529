/* Keeps covers on while the host works. */
#include "audit/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/path.h"
#include "plan/secrets.h"

enum {
    MOST_SCANNED = 1000, /* directories to watch for new secrets; the user's editor needs watches too */
    UNWATCHED_MS = 20,   /* how often to look at a directory that has no watch */
    SHORT_CALL_MS = 1000,
};

struct directory {
    const char *path;
    int watch;            /* or -1 */
    struct timespec seen; /* all changes before this have been examined */
};

struct watcher {
    struct masks *masks;
    struct arena arena;
    int events;
    bool has_unwatched;
    struct {
        struct directory *items;
        size_t count;
    } directories;
};

bool masks_has_secret(struct masks *masks, const char *path)
{
    pthread_mutex_lock(&masks->lock);
    bool found = json_object_get(masks->secrets, path) != NULL;
    pthread_mutex_unlock(&masks->lock);
    return found;
}

static bool may_be_secret(const struct plan *plan, const char *path)
{
    return name_lists_secret(&plan->project.names, path_name(path)) && scan_reaches(plan->workdir, path) &&
           !secret_is_granted(plan, path);
}

/* FILE is PATH in the jail. One that the plan has seen, or that the tool has made, is none. */
static bool is_new_secret(struct masks *masks, const char *path, int file)
{
    const struct plan *plan = masks->files->plan;
    AUTO_ARENA struct arena arena = {0};
    struct statx status = {0};
    if (masks_has_secret(masks, path))
        return true;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0 ||
        S_ISLNK(status.stx_mode) ||
        clock_later(masks->files->started,
                    (struct timespec){status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec}) ||
        touched_at(masks->touched, path, status.stx_btime))
        return false;
    AUTO_SECRET struct secret_file secret =
        secret_read(&arena, name_lists_secret(&plan->project.names, path_name(path)), path, file);
    if (!secret.is_secret || (secret.mark && string_list_has(&plan->project.shown, secret.mark)))
        return false;
    pthread_mutex_lock(&masks->lock);
    if (!masks->secrets)
        masks->secrets = json_object();
    json_object_set_new_nocheck(masks->secrets, path, json_true());
    pthread_mutex_unlock(&masks->lock);
    return true;
}

/* Returns whether PATH is a secret that the host has made. */
static bool examine(struct masks *masks, const char *path)
{
    const struct plan *plan = masks->files->plan;
    const struct ruled_path *cover = plan_cover_at(plan, path);
    const struct rule *vacancy = plan_vacancy_at(plan, path);
    bool is_planned = cover && strcmp(cover->path, path) == 0, is_hidden = plan_hides(plan, path) != NULL;
    /* A reviewed name gets its cover with its copy, and git_writer.c replaces a configuration that it made.
     */
    bool is_protected = !cover && vacancy && !vacancy->reviews && !vacancy->is_git_config;
    if (!is_planned && !is_hidden && !is_protected && !may_be_secret(plan, path))
        return false;
    AUTO_FD int file = resolve_open(masks->files->jail_root, path);
    if (file < 0 || fd_is_mount_point(file))
        return !is_planned && masks_has_secret(masks, path);
    bool is_secret = !is_planned && !is_hidden && !is_protected && is_new_secret(masks, path, file);
    if (is_planned)
        jail_order(masks->jail, JAIL_REPAIR, 0);
    else if (is_hidden || is_secret || is_protected)
        jail_order_cover(masks->jail, file, is_hidden || is_secret);
    return is_secret;
}

bool masks_refuse(struct masks *masks, const struct access *access, struct finding *out)
{
    const struct plan *plan = masks->files->plan;
    if (!name_lists_secret(&plan->project.names, path_name(access->path)))
        return false;
    struct resolved file;
    classify_resolve(&file, masks->files, access);
    if (file.error || !may_be_secret(plan, file.path) || !examine(masks, file.path))
        return false;
    AUTO_ARENA struct arena arena = {0};
    struct rule rule = secret_rule(&arena, file.path);
    classify_describe(out, access, file.path, &rule);
    return true;
}

static void look_again(struct watcher *watcher, struct directory *directory)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (lstat(directory->path, &status) < 0 || clock_later(directory->seen, status.st_ctim))
        return;
    directory->seen = now;
    AUTO_DIR DIR *listing = fd_open_directory(AT_FDCWD, directory->path);
    for (const struct dirent *entry; listing && (entry = fd_next_entry(listing));)
        examine(watcher->masks, path_join(&arena, directory->path, entry->d_name));
}

static void want(struct watcher *watcher, const char *path)
{
    const struct classifier *files = watcher->masks->files;
    if (mount_is_grant(plan_mount_at(files->plan, path)))
        LIST_ADD(&watcher->arena, &watcher->directories,
                 (struct directory){arena_copy(&watcher->arena, path), -1, files->started});
}

static void choose_directories(struct watcher *watcher)
{
    const struct plan *plan = watcher->masks->files->plan;
    char parent[PATH_MAX];
    for (size_t i = 0; i < plan->covers.count; i++)
        want(watcher, path_parent(parent, plan->covers.items[i].path));
    for (size_t i = 0; i < plan->vacancies.count; i++)
        want(watcher, plan->vacancies.items[i].path);
    for (size_t i = 0; i < plan->hidden.count; i++)
        if (glob_is_literal(path_parent(parent, plan->hidden.items[i]->pattern), strlen(parent)))
            want(watcher, parent);
    for (size_t i = 0; i < plan->project.directories.count && i < MOST_SCANNED; i++)
        want(watcher, plan->project.directories.items[i]);

    struct directory *all = watcher->directories.items;
    size_t count = watcher->directories.count;
    PATH_SORT(watcher->directories);
    watcher->directories.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(all[i].path, all[watcher->directories.count - 1].path) != 0)
            all[watcher->directories.count++] = all[i];
}

static int by_watch(const void *left, const void *right)
{
    const struct directory *a = left, *b = right;
    return (a->watch > b->watch) - (a->watch < b->watch);
}

static void add_watches(struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->directories.count; i++) {
        struct directory *directory = &watcher->directories.items[i];
        directory->watch =
            inotify_add_watch(watcher->events, directory->path,
                              IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW);
        watcher->has_unwatched |=
            directory->watch < 0 && (watcher->events < 0 || errno == ENOSPC || errno == ENOMEM);
        look_again(watcher, directory);
    }
    if (watcher->directories.count)
        qsort(watcher->directories.items, watcher->directories.count, sizeof(struct directory), by_watch);
}

/* Returns false if some were lost. */
static bool take_events(struct watcher *watcher)
{
    _Alignas(struct inotify_event) char bytes[4096];
    AUTO_ARENA struct arena arena = {0};
    bool is_whole = true;
    ssize_t length = read(watcher->events, bytes, sizeof bytes);
    for (ssize_t at = 0; at < length && watcher->directories.count;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        const struct directory *directory =
            bsearch(&(struct directory){.watch = event->wd}, watcher->directories.items,
                    watcher->directories.count, sizeof *directory, by_watch);
        if (event->mask & IN_Q_OVERFLOW)
            is_whole = false;
        else if (directory && event->len)
            examine(watcher->masks, path_join(&arena, directory->path, event->name));
        at += (ssize_t)(sizeof *event + event->len);
    }
    return is_whole;
}

static void look_at_unwatched(struct watcher *watcher, bool at_all)
{
    for (size_t i = 0; i < watcher->directories.count; i++)
        if (at_all || watcher->directories.items[i].watch < 0)
            look_again(watcher, &watcher->directories.items[i]);
}

/* To end an inotify(7) instance takes the kernel about 8 ms, which a short call is spared. False if it has
 * ended. */
static bool outlast_short_call(struct watcher *watcher)
{
    struct pollfd stop = {watcher->masks->stop, POLLIN, 0};
    for (int waited = 0; waited < SHORT_CALL_MS && !watcher->masks->is_urgent; waited += UNWATCHED_MS) {
        look_at_unwatched(watcher, true);
        if (poll(&stop, 1, UNWATCHED_MS) > 0)
            return false;
    }
    return true;
}

static void follow_events(struct watcher *watcher)
{
    struct pollfd fds[] = {{watcher->masks->stop, POLLIN, 0}, {watcher->events, POLLIN, 0}};
    for (uint64_t due_us = 0; !fds[0].revents;) {
        poll(fds, COUNT(fds), watcher->has_unwatched ? UNWATCHED_MS : -1);
        bool has_lost = fds[1].revents && !take_events(watcher);
        if (!has_lost && (!watcher->has_unwatched || clock_now_us() < due_us))
            continue;
        due_us = clock_now_us() + UNWATCHED_MS * UINT64_C(1000);
        look_at_unwatched(watcher, has_lost);
    }
}

static void *watch_directories(void *argument)
{
    struct watcher watcher = {.masks = argument, .events = -1};
    choose_directories(&watcher);
    if (outlast_short_call(&watcher)) {
        watcher.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        add_watches(&watcher);
        follow_events(&watcher);
    }
    fd_close(&watcher.events);
    arena_free(&watcher.arena);
    return NULL;
}

bool masks_have_hidden_file(const struct plan *plan)
{
    for (size_t i = 0; i < plan->covers.count; i++) {
        const struct ruled_path *cover = &plan->covers.items[i];
        if ((cover->rule->hides || cover->rule->copy) && mount_is_grant(plan_mount_at(plan, cover->path)))
            return true;
    }
    return false;
}

int masks_start(struct masks *masks, struct error *err)
{
    masks->stop = eventfd(0, EFD_CLOEXEC);
    if (masks->stop < 0)
        return error_set(err, errno, "eventfd");
    if (thread_start(&masks->thread, watch_directories, masks, err) == 0)
        return 0;
    fd_close(&masks->stop);
    return -1;
}

void masks_stop(const struct masks *masks)
{
    if (masks->thread.started)
        eventfd_write(masks->stop, 1);
}

void masks_join(struct masks *masks)
{
    if (!masks->thread.started)
        return;
    thread_join(&masks->thread);
    fd_close(&masks->stop);
}

void masks_free(struct masks *masks)
{
    json_decref(masks->secrets);
}
