/* Finds what a tool left in the private space of its dead jail, and keeps it. */
#include "sandbox/staging/left.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/init/protocol.h"
#include "sandbox/staging/content.h"

enum {
    DEEPEST = 200 /* each level takes two descriptors */
};

struct walk {
    const struct left_request *request;
    const struct mount *mount; /* a MOUNT_SCRATCH or a MOUNT_OVERLAY */
    struct error lost;         /* the first failure in the tree that is being kept; no message if none */
};

struct node {
    int parent;
    const char *name;
    const char *path; /* in the jail. It may be longer than PATH_MAX */
    int depth;
    struct stat status;
};

enum worth {
    WORTH_NOTHING,
    WORTH_A_LOOK, /* a directory that is itself no news */
    WORTH_KEEPING,
};

/* Returns whether to stop. */
typedef bool visitor(struct walk *walk, const struct node *node, enum worth worth, int copy);

static bool is_whiteout(const struct node *node)
{
    return S_ISCHR(node->status.st_mode);
}

/* Opens the file that an overlay has beneath NODE, if any. Follows no link of the host's. */
static int open_lower(const struct walk *walk, const struct node *node, int flags)
{
    AUTO_FD int top = open(walk->mount->source, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return top < 0 ? -1 : files_open(top, node->path + strlen(walk->mount->path), flags);
}

static int open_file(const struct node *node)
{
    return openat(node->parent, node->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* An overlay copies a file up when it is merely touched, linked or opened for writing. */
static bool equals_lower(const struct walk *walk, const struct node *node)
{
    struct stat status;
    AUTO_FD int found = S_ISREG(node->status.st_mode) ? open_lower(walk, node, O_PATH) : -1;
    if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size != node->status.st_size)
        return false;
    AUTO_FD int lower = open_lower(walk, node, O_RDONLY), upper = open_file(node);
    return lower >= 0 && upper >= 0 && content_equal(lower, upper);
}

/* Whether the jail was built with it: a mount point, a link, or a copy of settings that has not changed. */
static bool is_as_planned(const struct walk *walk, const struct node *node)
{
    const struct mount *planned = plan_mount_at(walk->request->plan, node->path);
    if (strcmp(planned->path, node->path) != 0)
        return walk->mount->kind == MOUNT_OVERLAY && equals_lower(walk, node);
    if (S_ISLNK(node->status.st_mode))
        return planned->kind == MOUNT_LINK;
    if (planned->kind == MOUNT_LINK || (size_t)node->status.st_size != planned->size)
        return false;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int file = planned->size ? open_file(node) : -1;
    return !planned->size ||
           (file >= 0 && buffer_read(&text, file, planned->size) == 0 && text.length == planned->size &&
            memcmp(text.data, planned->source, text.length) == 0);
}

static bool is_known_directory(const struct walk *walk, const struct node *node)
{
    const struct plan *plan = walk->request->plan;
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (path_within(plan->mounts.items[i].path, node->path))
            return true;
    if (walk->mount->kind != MOUNT_OVERLAY)
        return plan_is_shared_directory(plan->home, node->path);
    AUTO_FD int lower = open_lower(walk, node, O_PATH | O_DIRECTORY);
    return lower >= 0;
}

/* mv gives its copy the original's time. So does an archive, but in whole seconds. */
static bool looks_moved(const struct node *node)
{
    struct statx about;
    if (!node->status.st_mtim.tv_nsec ||
        statx(node->parent, node->name, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &about) < 0)
        return false;
    struct timespec born = {about.stx_btime.tv_sec, about.stx_btime.tv_nsec};
    return clock_later(about.stx_mask & STATX_BTIME ? born : node->status.st_ctim, node->status.st_mtim);
}

static enum worth appraise(const struct walk *walk, const struct node *node)
{
    const struct plan *plan = walk->request->plan;
    const struct moves *moves = walk->request->moves;
    mode_t mode = node->status.st_mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode) && !is_whiteout(node))
        return WORTH_NOTHING;
    /* No rule is about a path that no system call takes, and what lies above it was worth keeping. */
    if (strlen(node->path) >= PATH_MAX)
        return WORTH_KEEPING;
    bool is_temporary = plan->mode == WORKDIR_SCRATCH || plan_is_temporary(plan, node->path);
    if (is_temporary && !(moves && moves_cover(moves, node->path))) {
        if (S_ISDIR(mode))
            return !moves || moves_lead_into(moves, node->path) ? WORTH_A_LOOK : WORTH_NOTHING;
        if (moves || !looks_moved(node))
            return WORTH_NOTHING;
    }
    if (S_ISDIR(mode))
        return is_known_directory(walk, node) ? WORTH_A_LOOK : WORTH_KEEPING;
    return is_as_planned(walk, node) ? WORTH_NOTHING : WORTH_KEEPING;
}

static void note_loss(struct walk *walk, const struct node *node, int code)
{
    if (walk->lost.message[0])
        return;
    if (code == ELOOP && node->depth == DEEPEST)
        error_format(&walk->lost, 0, "it is more than %d directories deep", DEEPEST);
    else
        error_format(&walk->lost, code, "%.300s", node->path);
}

/* Its files are the caller's own, and the jail has no more use for their modes. */
static int stat_and_unlock(struct node *node)
{
    if (fstatat(node->parent, node->name, &node->status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    mode_t mode = node->status.st_mode, needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((!S_ISDIR(mode) && !S_ISREG(mode)) || (mode & needed) == needed)
        return 0;
    return fchmodat(node->parent, node->name, (mode & ACCESSPERMS) | needed, AT_SYMLINK_NOFOLLOW);
}

/* Returns 1 if VISIT stopped it, and -1 with errno if DIRECTORY could not be read to its end. */
static int each_child(struct walk *walk, const struct node *directory, visitor *visit, int copy)
{
    if (directory->depth == DEEPEST) {
        errno = ELOOP;
        return -1;
    }
    AUTO_DIR DIR *entries = fd_open_directory(directory->parent, directory->name);
    if (!entries)
        return -1;
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/", directory->path);
    size_t prefix = path.length;
    for (const struct dirent *entry; (entry = fd_next_entry(entries));) {
        path.length = prefix;
        buffer_add_text(&path, entry->d_name);
        struct node child = {dirfd(entries), entry->d_name, buffer_text(&path), directory->depth + 1, {0}};
        if (stat_and_unlock(&child) < 0)
            return -1;
        enum worth worth = appraise(walk, &child);
        if (worth != WORTH_NOTHING && visit(walk, &child, worth, copy))
            return 1;
    }
    return errno ? -1 : 0;
}

/* What cannot be read counts, so that the failure to keep it is said. */
static bool holds_a_file(struct walk *walk, const struct node *node, enum worth worth, int copy)
{
    (void)worth;
    return !S_ISDIR(node->status.st_mode) || each_child(walk, node, holds_a_file, copy) != 0;
}

/* With its empty directories: a repository without them is none. */
static bool copy_into(struct walk *walk, const struct node *node, enum worth worth, int to)
{
    if (is_whiteout(node) || (worth == WORTH_A_LOOK && !holds_a_file(walk, node, worth, -1)))
        return false;
    if (!S_ISDIR(node->status.st_mode)) {
        if (left_store_copy(walk->request->store, node->parent, to, node->name, &node->status) < 0)
            note_loss(walk, node, errno);
        return false;
    }
    AUTO_FD int copy = left_store_enter(to, node->name);
    if (copy < 0 || each_child(walk, node, copy_into, copy) < 0 || left_store_finish(copy, &node->status) < 0)
        note_loss(walk, node, errno);
    return false;
}

static void report(struct walk *walk, const struct node *node)
{
    walk->request->found(walk->request->owner, walk->mount, node->path,
                         walk->lost.message[0] ? &walk->lost : NULL);
    walk->lost.message[0] = '\0';
}

static bool survey(struct walk *walk, const struct node *node, enum worth worth, int copy)
{
    if (worth == WORTH_A_LOOK) {
        if (each_child(walk, node, survey, copy) < 0) {
            note_loss(walk, node, errno);
            report(walk, node);
        }
    } else if (holds_a_file(walk, node, worth, copy)) {
        AUTO_FD int to = left_store_open_parent(walk->request->store, node->path);
        if (to < 0)
            error_format(&walk->lost, errno, "make a place in %s/left", walk->request->store->state);
        else
            copy_into(walk, node, worth, to);
        report(walk, node);
    }
    return false;
}

static void survey_mount(const struct left_request *request, const struct mount *mount)
{
    char name[32], layer[64];
    snprintf(layer, sizeof layer, "%s%s", plan_scratch_name(name, request->plan, mount),
             mount->kind == MOUNT_OVERLAY ? "/" OVERLAY_UPPER : "");
    struct walk walk = {.request = request, .mount = mount};
    struct node top = {.parent = request->scratch, .name = layer, .path = mount->path};
    /* An optional overlay may have been left out. */
    if ((stat_and_unlock(&top) == 0 || errno != ENOENT) && appraise(&walk, &top) != WORTH_NOTHING)
        survey(&walk, &top, WORTH_A_LOOK, -1);
}

static bool can_move_users_files(const struct plan *plan)
{
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].kind == MOUNT_WRITE || plan->mounts.items[i].kind == MOUNT_KEPT_HOME)
            return true;
    return false;
}

void left_keep(const struct left_request *request)
{
    const struct plan *plan = request->plan;
    if (plan->mode == WORKDIR_SCRATCH && !can_move_users_files(plan))
        return;
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].kind == MOUNT_SCRATCH || plan->mounts.items[i].kind == MOUNT_OVERLAY)
            survey_mount(request, &plan->mounts.items[i]);
}
