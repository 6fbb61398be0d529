/* Keeps the tripwire's directories in step with the tool's. */
#include "sandbox/monitor/mirror.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/xattr.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/jail/update.h"

enum {
    MAX_DEPTH = 32
};

static void forget_names(const struct tripwire *tripwire)
{
    jail_send(tripwire->jail, JAIL_FORGET, 0);
    jail_await_requests(tripwire->jail);
}

/* overlayfs does not count the subdirectories of such a one. */
bool mirror_is_in_force(int directory)
{
    struct stat status;
    return fstat(directory, &status) == 0 && status.st_nlink == 1;
}

/* Returns the tool's directory at PATH, or -1. It takes effect once overlayfs has forgotten that. */
static int join(struct lower_layer *layer, const char *path)
{
    AUTO_FD int directory = lower_layer_open_upper(layer, path, O_RDONLY | O_DIRECTORY);
    if (directory < 0 || !lower_layer_add_directory(layer, path))
        return -1;
    fremovexattr(directory, OVERLAY_OPAQUE);
    return fd_take(&directory);
}

/* Returns whether PATH has joined. That costs a directory its inotify(7) watches, so few are worth it. */
static bool join_tree(struct tripwire *tripwire, const struct classifier *files, const char *path, int depth)
{
    if (depth == MAX_DEPTH || lower_layer_has(&tripwire->layer, path) ||
        plan_space_at(files->plan, path)->kind != MOUNT_SCRATCH ||
        !lower_layer_guards(&tripwire->layer, path))
        return false;
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int directory = join(&tripwire->layer, path);
    AUTO_DIR DIR *entries = directory < 0 ? NULL : fd_open_directory(directory, ".");
    for (const struct dirent *entry; entries && (entry = fd_next_entry(entries));)
        if (entry->d_type == DT_DIR)
            join_tree(tripwire, files, path_join(&arena, path, entry->d_name), depth + 1);
    return directory >= 0;
}

int mirror_make_directory(struct tripwire *tripwire, int parent, const char *path, mode_t mode)
{
    struct stat above, made;
    if (fstat(parent, &above) < 0)
        return -1;
    /* A supervisor that is root could write where the tool cannot. */
    if ((above.st_mode & (S_IWUSR | S_IXUSR)) != (S_IWUSR | S_IXUSR))
        return error_errno(EACCES);
    lower_layer_clear(&tripwire->layer, path);
    bool was_classifying = atomic_exchange(&tripwire->is_classifying, false);
    int status = mkdirat(parent, path_name(path), mode);
    tripwire->is_classifying = was_classifying;
    if (status < 0 || fstatat(parent, path_name(path), &made, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    /* Our umask may differ. A tool that swaps the name meanwhile only changes a mode of its own. */
    mode |= above.st_mode & S_ISGID;
    if ((made.st_mode & ALLPERMS) != mode && fchmodat(parent, path_name(path), mode, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    AUTO_FD int joined = join(&tripwire->layer, path);
    if (joined < 0)
        return 0;
    forget_names(tripwire);
    /* If another thread has opened it already, it must not turn into another inode later. */
    AUTO_FD int found = openat(parent, path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (!mirror_is_in_force(found))
        lower_layer_remove_directory(&tripwire->layer, path, true);
    return 0;
}

void mirror_release(struct tripwire *tripwire, const char *path, bool is_empty)
{
    lower_layer_remove_directory(&tripwire->layer, path, is_empty);
    forget_names(tripwire);
}

/* Each exec waits for this. What the kernel has cached takes one call, and can trigger no automount. */
static bool host_has(const struct classifier *files, const char *path)
{
    AUTO_FD int cached =
        fd_open(files->host_root, path, O_PATH | O_NOFOLLOW, RESOLVE_IN_ROOT | RESOLVE_CACHED);
    return cached >= 0 || (errno != ENOENT && classify_host_type(files, path, true));
}

void mirror_catch_up(struct tripwire *tripwire, const struct classifier *files, bool is_thorough)
{
    if (!tripwire)
        return;
    struct lower_layer *layer = &tripwire->layer;
    bool is_outdated = is_thorough && layer->has_lost_track;
    AUTO_JSON json_t *absent = lower_layer_list_absent(layer);
    for (void *at = json_object_iter(absent); at; at = json_object_iter_next(absent, at)) {
        const char *path = json_object_iter_key(at);
        if (!host_has(files, path) && !lower_layer_is_cleared(layer, path))
            continue;
        AUTO_FD int own = lower_layer_open_upper(layer, path, O_PATH | O_NOFOLLOW);
        is_outdated |= own < 0 || join_tree(tripwire, files, path, 0);
        lower_layer_drop_absent(layer, path);
    }
    if (!is_outdated)
        return;
    lower_layer_drop_absent(layer, NULL);
    forget_names(tripwire);
}
