/* Finds what a tool left in its dead jail's private directories, and saves it. */
#include "sandbox/staging/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/init/protocol.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/copy.h"

enum {
    MAX_DEPTH = 200 /* each level takes two descriptors */
};

struct leftover_walk {
    const struct leftovers_request *request;
    const struct mount *mount; /* a MOUNT_SCRATCH or a MOUNT_OVERLAY */
    struct error lost;         /* the first failure in the tree being saved; no message if none */
};

struct leftover_node {
    int parent;
    const char *name;
    const char *path; /* in the jail. It may be longer than PATH_MAX */
    int depth;
    struct stat status;
};

enum walk_action {
    WALK_SKIP,
    WALK_DESCEND, /* a directory that is not the tool's, but may hold its files */
    WALK_SAVE,
};

/* Returns whether to stop. */
typedef bool visitor(struct leftover_walk *walk, const struct leftover_node *node, enum walk_action action,
                     int copy);

static bool is_whiteout(const struct leftover_node *node)
{
    return S_ISCHR(node->status.st_mode);
}

/* Stats the file that an overlay has beneath NODE. Returns the lower directory, or -1 if there is none. */
static int stat_lower(struct file *out, const struct leftover_walk *walk, const struct leftover_node *node)
{
    AUTO_FD int top = open(walk->mount->source, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    out->path = node->path + strlen(walk->mount->path);
    return top < 0 || files_stat(top, out->path, &out->status) < 0 ? -1 : fd_take(&top);
}

/* An overlay copies a file up when it is merely touched, linked or opened for writing. */
static bool equals_lower(const struct leftover_walk *walk, const struct leftover_node *node)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_HASHER struct hasher hasher = {.arena = &arena};
    struct file upper = {path_join(&arena, "/", node->name), node->status}, lower;
    AUTO_FD int top = S_ISREG(node->status.st_mode) ? stat_lower(&lower, walk, node) : -1;
    if (top < 0 || !S_ISREG(lower.status.st_mode))
        return false;
    lower.status.st_mode = upper.status.st_mode; /* only the contents count */
    return content_is_same(&hasher, top, &lower, node->parent, &upper);
}

/* Whether the jail was built with it: a mount point, a link, or a copy of settings that has not changed. */
static bool is_as_planned(const struct leftover_walk *walk, const struct leftover_node *node)
{
    const struct mount *planned = plan_mount_at(walk->request->plan, node->path);
    if (strcmp(planned->path, node->path) != 0)
        return walk->mount->kind == MOUNT_OVERLAY && equals_lower(walk, node);
    if (S_ISLNK(node->status.st_mode))
        return planned->kind == MOUNT_LINK;
    if (planned->kind == MOUNT_LINK || (size_t)node->status.st_size != planned->size)
        return false;
    if (!planned->size)
        return true;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int file =
        openat(node->parent, node->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return file >= 0 && buffer_read(&text, file, planned->size) == 0 && text.length == planned->size &&
           memcmp(text.data, planned->source, text.length) == 0;
}

static bool is_known_directory(const struct leftover_walk *walk, const struct leftover_node *node)
{
    const struct plan *plan = walk->request->plan;
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (path_within(plan->mounts.items[i].path, node->path))
            return true;
    if (walk->mount->kind != MOUNT_OVERLAY)
        return plan_is_shared_directory(plan->home, node->path);
    struct file lower;
    AUTO_FD int top = stat_lower(&lower, walk, node);
    return top >= 0 && S_ISDIR(lower.status.st_mode);
}

/* mv gives its copy the original's time. So does an archive, but in whole seconds. */
static bool looks_moved(const struct leftover_node *node)
{
    struct statx about;
    if (!node->status.st_mtim.tv_nsec ||
        statx(node->parent, node->name, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &about) < 0)
        return false;
    struct timespec born = {about.stx_btime.tv_sec, about.stx_btime.tv_nsec};
    return clock_later(about.stx_mask & STATX_BTIME ? born : node->status.st_ctim, node->status.st_mtim);
}

/* Of programs/mcp/shell.bash. It holds the values of variables, which no record may have. */
static bool is_shell_state(const struct leftover_node *node)
{
    return S_ISREG(node->status.st_mode) && (strcmp(node->path, "/dev/shm/.tooljail-shell") == 0 ||
                                             strcmp(node->path, "/dev/shm/.tooljail-shell.new") == 0);
}

static enum walk_action choose_action(const struct leftover_walk *walk, const struct leftover_node *node)
{
    const struct plan *plan = walk->request->plan;
    const struct moves *moves = walk->request->moves;
    mode_t mode = node->status.st_mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode) && !is_whiteout(node))
        return WALK_SKIP;
    /* In the jail's own directories, a whiteout is left only of what was the tool's to remove. */
    if (is_shell_state(node) || (is_whiteout(node) && walk->mount->kind != MOUNT_OVERLAY))
        return WALK_SKIP;
    /* No rule can name a path this long, and its parent was to be saved. */
    if (strlen(node->path) >= PATH_MAX)
        return WALK_SAVE;
    bool is_temporary = plan->mode == WORKDIR_SCRATCH || plan_is_temporary(plan, node->path);
    if (is_temporary && !(moves && moves_contain(moves, node->path))) {
        if (S_ISDIR(mode))
            return !moves || moves_lead_into(moves, node->path) ? WALK_DESCEND : WALK_SKIP;
        if (moves || !looks_moved(node))
            return WALK_SKIP;
    }
    if (S_ISDIR(mode))
        return is_known_directory(walk, node) ? WALK_DESCEND : WALK_SAVE;
    return is_as_planned(walk, node) ? WALK_SKIP : WALK_SAVE;
}

static void note_loss(struct leftover_walk *walk, const struct leftover_node *node, int code)
{
    if (walk->lost.message[0])
        return;
    if (code == ELOOP && node->depth == MAX_DEPTH)
        error_format(&walk->lost, 0, "it is more than %d directories deep", MAX_DEPTH);
    else
        error_format(&walk->lost, code, "%.300s", node->path);
}

/* Makes NODE readable: the files are the caller's own, and the dead jail no longer needs their modes. */
static int stat_and_make_readable(struct leftover_node *node)
{
    if (fstatat(node->parent, node->name, &node->status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    mode_t mode = node->status.st_mode, needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((!S_ISDIR(mode) && !S_ISREG(mode)) || (mode & needed) == needed)
        return 0;
    return fchmodat(node->parent, node->name, (mode & ACCESSPERMS) | needed, AT_SYMLINK_NOFOLLOW);
}

/* Returns 1 if VISIT stopped it, and -1 with errno if DIRECTORY could not be read to its end. */
static int each_child(struct leftover_walk *walk, const struct leftover_node *directory, visitor *visit,
                      int copy)
{
    if (directory->depth == MAX_DEPTH)
        return error_errno(ELOOP);
    AUTO_DIR DIR *entries = fd_open_directory(directory->parent, directory->name);
    if (!entries)
        return -1;
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/", directory->path);
    size_t prefix = path.length;
    for (const struct dirent *entry; (entry = fd_next_entry(entries));) {
        path.length = prefix;
        buffer_add_text(&path, entry->d_name);
        struct leftover_node child = {
            dirfd(entries), entry->d_name, buffer_text(&path), directory->depth + 1, {0}};
        if (stat_and_make_readable(&child) < 0)
            return -1;
        enum walk_action action = choose_action(walk, &child);
        if (action != WALK_SKIP && visit(walk, &child, action, copy))
            return 1;
    }
    return errno ? -1 : 0;
}

/* An unreadable directory counts, so that the failure to save it is reported. */
static bool holds_a_file(struct leftover_walk *walk, const struct leftover_node *node,
                         enum walk_action action, int copy)
{
    (void)action;
    return !S_ISDIR(node->status.st_mode) || each_child(walk, node, holds_a_file, copy) != 0;
}

/* Copies empty directories too: git does not accept a repository without them. */
static bool copy_into(struct leftover_walk *walk, const struct leftover_node *node, enum walk_action action,
                      int to)
{
    if (is_whiteout(node) || (action == WALK_DESCEND && !holds_a_file(walk, node, action, -1)))
        return false;
    if (!S_ISDIR(node->status.st_mode)) {
        if (leftover_store_copy(walk->request->store, node->parent, to, node->name, &node->status) < 0)
            note_loss(walk, node, errno);
        return false;
    }
    AUTO_FD int copy = files_ensure_directory(to, node->name, 0700);
    if (copy < 0 || each_child(walk, node, copy_into, copy) < 0 ||
        copy_mode_and_times(copy, &node->status) < 0)
        note_loss(walk, node, errno);
    return false;
}

static void report(struct leftover_walk *walk, const struct leftover_node *node)
{
    walk->request->found(walk->request->owner, walk->mount, node->path,
                         walk->lost.message[0] ? &walk->lost : NULL);
    walk->lost.message[0] = '\0';
}

static bool scan(struct leftover_walk *walk, const struct leftover_node *node, enum walk_action action,
                 int copy)
{
    if (action == WALK_DESCEND) {
        if (each_child(walk, node, scan, copy) < 0) {
            note_loss(walk, node, errno);
            report(walk, node);
        }
    } else if (holds_a_file(walk, node, action, copy)) {
        AUTO_FD int to = leftover_store_open_parent(walk->request->store, node->path);
        if (to < 0)
            error_format(&walk->lost, errno, "make a place in %s/left", walk->request->store->state);
        else
            copy_into(walk, node, action, to);
        report(walk, node);
    }
    return false;
}

static void scan_mount(const struct leftovers_request *request, const struct mount *mount)
{
    char name[32], layer[64];
    snprintf(layer, sizeof layer,
             mount->kind == MOUNT_OVERLAY ? "%s/" OVERLAY_UPPER : INIT_OWN_DIRECTORY "/%s",
             plan_scratch_name(name, mount));
    struct leftover_walk walk = {.request = request, .mount = mount};
    struct leftover_node top = {.parent = request->scratch, .name = layer, .path = mount->path};
    /* An optional overlay may have been left out. */
    if ((stat_and_make_readable(&top) == 0 || errno != ENOENT) && choose_action(&walk, &top) != WALK_SKIP)
        scan(&walk, &top, WALK_DESCEND, -1);
}

void leftovers_save(const struct leftovers_request *request)
{
    const struct plan *plan = request->plan;
    if (plan->mode == WORKDIR_SCRATCH && !plan_writes_to_host(plan))
        return;
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].kind == MOUNT_SCRATCH || plan->mounts.items[i].kind == MOUNT_OVERLAY)
            scan_mount(request, &plan->mounts.items[i]);
}
