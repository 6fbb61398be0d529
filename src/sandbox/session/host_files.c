/* Keeps a session's filtered copies of the host's files up to date. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/jail/update.h"
#include "sandbox/monitor/mirror.h"
#include "sandbox/plan/git_file.h"
#include "sandbox/plan/update.h"
#include "sandbox/session/host_masks.h"

/* FILE, here and below, is an O_PATH descriptor, and may be of anything that the tool has put there. */
static bool has_text(int file, const char *text)
{
    AUTO_BUFFER struct buffer bytes = {0};
    return git_file_read(&bytes, file, strlen(text) + 1) == 0 && bytes.length == strlen(text) &&
           memcmp(buffer_text(&bytes), text, bytes.length) == 0;
}

/* In place, since a mask or a rule of Landlock's is for the inode. */
static int overwrite(int file, const char *text)
{
    AUTO_FD int fd = git_file_reopen(file, O_WRONLY);
    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        return -1;
    return ftruncate(fd, (off_t)strlen(text));
}

static int create(int top, const char *inner, const char *text)
{
    AUTO_FD int parent = files_ensure_parents(top, inner, 0755);
    if (parent < 0)
        return -1;
    AUTO_FD int fd = openat(parent, path_name(inner), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

static void report_stale(struct plan *next, const char *path, const char *why)
{
    notices_printf(&next->notices, "not_visible", path,
                   "the host has changed %s, but the session's copy stays as it is: %s; for the host's, stop "
                   "the session",
                   path, why);
}

/* The directories above a new PATH in the private home, made so that what is missed in them is still heard.
 */
static void make_way(const struct sandbox *sandbox, const char *path)
{
    char above[PATH_MAX];
    AUTO_FD int parent = -1;
    mirror_catch_up(sandbox->tripwire, &sandbox->classifier, true);
    sandbox->tripwire->is_classifying = true;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(above, sizeof above, "%.*s", (int)(slash - path), path);
        AUTO_FD int found = resolve_open(sandbox->classifier.jail_root, above);
        if (found < 0 && errno == LOWER_LAYER_MISS)
            mirror_make_directory(sandbox->tripwire, parent, above, 0755);
        fd_close(&parent);
        parent = resolve_open(sandbox->classifier.jail_root, above);
    }
    sandbox->tripwire->is_classifying = false;
}

/* One of OLD and NEW may be NULL. Returns why the jail's file stays as it is, or NULL. */
static const char *renew_file(const struct sandbox *sandbox, const struct plan *next, const struct mount *old,
                              const struct mount *new)
{
    char above[PATH_MAX];
    const char *path = old ? old->path : new->path;
    const struct mount *outer = plan_mount_at(next, path_parent(above, path));
    bool is_root = !outer->path[1];
    const char *inner = is_root ? path : path + strlen(outer->path);
    /* A fresh call too leaves what a kept home has. */
    if (outer->kind == MOUNT_KEPT_HOME && !new)
        return NULL;
    if (is_root && !old && !plan_mask_at(next, path))
        return "the jail cannot be given a new file there";
    AUTO_FD int top = outer->kind == MOUNT_SKELETON
                          ? jail_open_skeleton(sandbox->jail, outer)
                          : resolve_open(sandbox->classifier.jail_root, outer->path);
    if (top < 0)
        return strerror(errno);
    if (sandbox->tripwire && !old)
        make_way(sandbox, path);
    AUTO_FD int file = files_open(top, inner, O_PATH);
    if (file < 0 && errno == ENOENT && (!old || !new))
        return !new || create(top, inner, new->source) == 0 ? NULL : strerror(errno);
    if (outer->kind == MOUNT_KEPT_HOME || (new &&has_text(file, new->source)))
        return NULL;
    if (!old || (!plan_mask_at(&sandbox->plan, path) && !has_text(file, old->source)))
        return "a call has changed that too";
    if (new)
        return overwrite(file, new->source) == 0 ? NULL : strerror(errno);
    AUTO_FD int parent = files_open_parent(top, inner);
    return unlinkat(parent, path_name(path), 0) == 0 ? NULL : strerror(errno);
}

static const struct mount *find_copy(const struct plan *plan, const char *path)
{
    const struct mount *mount = PATH_FIND(plan->mounts, path);
    return mount && mount->follows_host ? mount : NULL;
}

static void renew_files(const struct sandbox *sandbox, struct plan *next)
{
    const struct plan *plans[] = {&sandbox->plan, next};
    for (size_t side = 0; side < COUNT(plans); side++) {
        for (size_t i = 0; i < plans[side]->mounts.count; i++) {
            const struct mount *mount = &plans[side]->mounts.items[i];
            if (!mount->follows_host)
                continue;
            const struct mount *old = find_copy(&sandbox->plan, mount->path),
                               *new = find_copy(next, mount->path);
            if (old && new && (mount == old || strcmp(old->source, new->source) == 0))
                continue;
            const char *why = renew_file(sandbox, next, old, new);
            if (why)
                report_stale(next, mount->path, why);
        }
    }
}

/* Init makes one that is not there yet. */
static void renew_mask_copy(const struct sandbox *sandbox, const struct git_writer *writer, struct plan *next,
                            const struct ruled_path *mask)
{
    char name[32];
    const char *text = mask->rule->copy;
    AUTO_FD int file = openat(sandbox->jail->handles[JAIL_SCRATCH], plan_copy_name(name, mask),
                              O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return;
    if (plan_mount_at(next, mask->path)->staged && LIST_FIND(writer->written, mask->path)) {
        const struct ruled_path *old = PATH_FIND(sandbox->plan.masks, mask->path);
        if (!old || !old->rule->copy || strcmp(old->rule->copy, text) != 0)
            report_stale(next, mask->path, "a call has staged a change to it");
    } else if (!has_text(file, text) && overwrite(file, text) < 0) {
        report_stale(next, mask->path, strerror(errno));
    }
}

void host_files_renew(const struct sandbox *sandbox, const struct git_writer *writer, struct plan *next)
{
    renew_files(sandbox, next);
    for (size_t i = 0; i < next->masks.count; i++)
        if (next->masks.items[i].rule->copy)
            renew_mask_copy(sandbox, writer, next, &next->masks.items[i]);
}
