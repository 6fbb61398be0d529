/* Records the tool's changes to names that the policy matches in any directory. */
#include "sandbox/monitor/touched.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/plan/git_file.h"

enum {
    MOST_NOTED = 100000,
    MARGIN_MS = 1000,  /* for a call to be carried out, and a small file to be written */
    UNDER_WAY_MS = 50, /* for a call alone */
};

/* From the registers alone. */
static bool can_change(const struct trapped_call *trapped)
{
    const struct watched_call *call = trapped->call;
    if (call->kind == CALL_OPEN && call->flags)
        return trapped_argument(trapped, call->flags) & syscalls_open_writes;
    return call_opens(call->kind) || call_changes_files(call->kind);
}

/* Returns whether PATH is new in SET. */
static bool add(struct touched *touched, json_t **set, const char *path)
{
    pthread_mutex_lock(&touched->lock);
    bool is_known = json_object_get(*set, path), is_new = !is_known && json_object_size(*set) < MOST_NOTED;
    if (is_known || is_new)
        member_put(set, path, json_integer((json_int_t)clock_unix_ms()));
    pthread_mutex_unlock(&touched->lock);
    return is_new;
}

static void note_repository(struct touched *touched, const char *path)
{
    const char *end = strstr(path, "/.git/");
    char top[PATH_MAX];
    if (!end && strcmp(path_name(path), ".git") == 0)
        end = path_name(path) - 1;
    if (!end)
        return;
    *(char *)mempcpy(top, path, (size_t)(end - path)) = '\0';
    if (add(touched, &touched->tops, top) && touched->enters_repository)
        touched->enters_repository(touched->owner, top);
}

static bool is_directory(const struct touched *touched, const struct access *access)
{
    struct resolved file = lookup_file(touched->files, access);
    return !file.error && S_ISDIR(file.status.st_mode);
}

struct notify_reply touched_handle(void *owner, const struct trapped_call *trapped)
{
    struct touched *touched = owner;
    const struct decoded *decoded = trapped->decoded;
    const struct plan *plan = touched->files->plan;
    if (!can_change(trapped))
        return notify_not_mine;
    touched->last_change = time(NULL);
    touched->has_unread_call |= decoded->is_too_long;
    for (size_t i = 0; i < decoded->access_count; i++) {
        const struct access *access = &decoded->accesses[i];
        if (!access_modifies(access->kind))
            continue;
        note_repository(touched, access->path);
        if (access->kind == ACCESS_REMOVE || access->kind == ACCESS_MOVE_FROM)
            continue;
        if (!name_lists_have(&plan->project.names, path_name(access->path)) &&
            !(access->kind == ACCESS_MOVE_TO && is_directory(touched, decoded->accesses)))
            continue;
        struct resolved file = lookup_file(touched->files, access);
        /* An agent's settings that the host has made do not become the tool's by a write. */
        bool is_made_by_host = !file.error && name_lists_reviewed(&plan->project.names, path_name(file.path));
        if (plan_mount_at(plan, file.path)->kind == MOUNT_WRITE && !is_made_by_host &&
            !plan_hides(plan, file.path))
            add(touched, &touched->paths, file.path);
    }
    return notify_not_mine;
}

/* In ms since 1970, or 0. */
static json_int_t last_touch(struct touched *touched, const char *path)
{
    char above[PATH_MAX];
    json_int_t last = 0;
    snprintf(above, sizeof above, "%s", path);
    pthread_mutex_lock(&touched->lock);
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0')
        last = MAX(last, json_integer_value(json_object_get(touched->paths, above)));
    pthread_mutex_unlock(&touched->lock);
    return last;
}

bool touched_has(struct touched *touched, const char *path)
{
    return last_touch(touched, path) != 0;
}

bool touched_at(struct touched *touched, const char *path, struct statx_timestamp moment)
{
    json_int_t last = last_touch(touched, path);
    return last && moment.tv_sec <= (last + MARGIN_MS - moment.tv_nsec / 1000000) / 1000;
}

bool touched_is_born_later(const struct touched *touched, int root, const char *path)
{
    AUTO_FD int file = resolve_open(root, path);
    struct statx status;
    return statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 && status.stx_mask & STATX_BTIME &&
           status.stx_btime.tv_sec <= time(NULL) &&
           status.stx_btime.tv_sec > touched->last_change + MARGIN_MS / 1000;
}

static bool is_deep(const struct touched *touched, const char *top)
{
    AUTO_ARENA struct arena arena = {0};
    const char *workdir = touched->files->plan->workdir;
    struct resolved found;
    resolve_path(&found, &(struct resolver){.root = touched->files->host_root, .no_automount = true}, top);
    return !found.error && path_within(found.path, workdir) &&
           !scan_reaches(workdir, path_join(&arena, found.path, ".git"));
}

bool touched_has_deep_repository(struct touched *touched)
{
    bool found = false;
    pthread_mutex_lock(&touched->lock);
    for (void *at = json_object_iter(touched->tops); at && !found;
         at = json_object_iter_next(touched->tops, at))
        found = is_deep(touched, json_object_iter_key(at));
    pthread_mutex_unlock(&touched->lock);
    return found;
}

/* A read lease is refused while the file is open for writing. Its holder is signaled, so not with SIGIO. */
static bool is_being_written(const struct touched *touched, const char *path, json_int_t moment)
{
    AUTO_FD int file = resolve_open(touched->files->host_root, path);
    if (file < 0)
        return (json_int_t)clock_unix_ms() - moment < UNDER_WAY_MS;
    AUTO_FD int fd = git_file_reopen(file, O_RDONLY);
    return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 &&
           errno == EAGAIN;
}

void touched_forget_finished(struct touched *touched)
{
    const char *path;
    json_t *moment;
    void *next;
    pthread_mutex_lock(&touched->lock);
    json_object_foreach_safe(touched->paths, next, path, moment)
    {
        if (!is_being_written(touched, path, json_integer_value(moment)))
            json_object_del(touched->paths, path);
    }
    json_object_foreach_safe(touched->tops, next, path, moment)
    {
        if (!is_deep(touched, path))
            json_object_del(touched->tops, path);
    }
    touched->has_unread_call = false;
    pthread_mutex_unlock(&touched->lock);
}

void touched_free(struct touched *touched)
{
    pthread_mutex_lock(&touched->lock);
    json_decref(touched->paths);
    json_decref(touched->tops);
    touched->paths = touched->tops = NULL;
    touched->last_change = 0;
    touched->has_unread_call = false;
    pthread_mutex_unlock(&touched->lock);
}
