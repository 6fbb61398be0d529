/* Keeps a write through a hard link from reaching a file that the tool may not change. */
#include "sandbox/monitor/hard_links.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "lib/base/bisect.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/plan/git_file.h"

enum {
    MOST_OWN = 100000
};

struct linked_name {
    dev_t device;
    ino_t inode;
};

static int by_inode(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct linked_name));
}

/* Walks the host's tree. A name beneath another mount of the jail's is counted with that mount. */
static void count_beneath(struct hard_links *links, const struct mount *mount)
{
    const struct plan *plan = links->files->plan;
    AUTO_ARENA struct arena arena = {0};
    FTS *tree =
        fts_open((char *[]){arena_copy(&arena, mount->source), NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_F || entry->fts_statp->st_nlink < 2)
            continue;
        const char *path = arena_printf(&arena, "%s%s", mount->path, entry->fts_path + strlen(mount->source));
        if (plan_mount_at(plan, path) != mount || plan_mask_at(plan, path))
            continue;
        LIST_ADD(&links->arena, &links->names,
                 (struct linked_name){entry->fts_statp->st_dev, entry->fts_statp->st_ino});
    }
    if (tree)
        fts_close(tree);
}

static bool is_written_in_place(const struct mount *mount)
{
    return (mount->kind == MOUNT_WRITE && !mount->staged) || mount->kind == MOUNT_KEPT_HOME;
}

static void count_names(struct hard_links *links)
{
    const struct plan *plan = links->files->plan;
    arena_free(&links->arena);
    links->names.items = NULL;
    links->names.count = 0;
    clock_gettime(CLOCK_REALTIME_COARSE, &links->counted);
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (is_written_in_place(&plan->mounts.items[i]))
            count_beneath(links, &plan->mounts.items[i]);
    if (links->names.count)
        qsort(links->names.items, links->names.count, sizeof *links->names.items, by_inode);
}

/* Inode numbers are reused, so the birth time is part of the key. */
static const char *inode_key(char out[64], const struct hard_links *links, const char *path)
{
    AUTO_FD int file = resolve_open(links->files->jail_root, path);
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return NULL;
    snprintf(out, 64, "%llx %llx.%x", (unsigned long long)status.stx_ino,
             (unsigned long long)status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return out;
}

/* The tool can only add names where it may write. */
static void note_link(struct hard_links *links, const struct access *source)
{
    char key[64];
    struct resolved file = lookup_file(links->files, source);
    if (file.error || file.status.st_nlink != 1 || json_object_size(links->own) == MOST_OWN ||
        !inode_key(key, links, file.path))
        return;
    member_put(&links->own, key, json_true());
}

static bool has_name_elsewhere(struct hard_links *links, const struct resolved *file)
{
    const struct stat *status = &file->status;
    char key[64];
    if (links->own && inode_key(key, links, file->path) && json_object_get(links->own, key))
        return false;
    /* Making or removing a link changes the file's ctime, and only then are the trees walked again. */
    if (!clock_later(links->counted, status->st_ctim))
        count_names(links);
    struct linked_name wanted = {status->st_dev, status->st_ino};
    size_t first = bisect_left(&wanted, links->names.items, links->names.count, sizeof wanted, by_inode);
    size_t last = first + status->st_nlink - 1;
    return last >= links->names.count || by_inode(&links->names.items[last], &wanted) != 0;
}

static int copy_contents(int from, int to, const struct stat *status)
{
    for (ssize_t sent = 1; sent;)
        if ((sent = sendfile(to, from, NULL, 1 << 30)) < 0 && errno != EINTR)
            return -1;
    fd_copy_attributes(from, to);
    if (fchmod(to, status->st_mode & ACCESSPERMS) < 0)
        return -1;
    return futimens(to, (struct timespec[]){status->st_atim, status->st_mtim});
}

/* Through the jail's mounts, so that nothing is read or replaced that the tool could not. */
static int replace_with_copy(const struct hard_links *links, const char *path)
{
    char above[PATH_MAX], temporary[64];
    struct stat status, parent_status;
    AUTO_FD int parent = resolve_open(links->files->jail_root, path_parent(above, path));
    AUTO_FD int file = openat(parent, path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0 || fstat(parent, &parent_status) < 0)
        return -1;
    /* A supervisor that is root could do more than its tool. */
    if (status.st_uid != links->files->uid || parent_status.st_uid != links->files->uid ||
        fd_is_mount_point(file))
        return -1;
    snprintf(temporary, sizeof temporary, ".tooljail-%d-%llx", getpid(), (unsigned long long)clock_now_us());
    AUTO_FD int from = git_file_reopen(file, O_RDONLY);
    if (from < 0)
        return -1;
    AUTO_FD int to = openat(parent, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -1;
    if (copy_contents(from, to, &status) == 0 && renameat(parent, temporary, parent, path_name(path)) == 0)
        return 0;
    unlinkat(parent, temporary, 0);
    return -1;
}

/* Not its times, which git freshens on the objects that a local clone shares. */
static bool changes_file(const struct watched_call *call, const struct access *access)
{
    return access_writes_contents(access->kind) ||
           (call->kind == CALL_METADATA && (call->mode || strstr(call->name, "xattr")));
}

struct notify_reply hard_links_handle(void *owner, const struct trapped_call *trapped)
{
    struct hard_links *links = owner;
    const struct watched_call *call = trapped->call;
    const struct access *access = trapped->decoded->accesses;
    if (call->kind == CALL_LINK && trapped->decoded->access_count == 2)
        note_link(links, access);
    if (!trapped->decoded->access_count || !changes_file(call, access))
        return notify_not_mine;
    struct resolved file = lookup_file(links->files, access);
    if (file.error || !S_ISREG(file.status.st_mode) || file.status.st_nlink < 2)
        return notify_not_mine;
    const struct mount *mount = plan_mount_at(links->files->plan, file.path);
    bool keeps_mode = call->kind == CALL_METADATA && call->mode &&
                      ((trapped_argument(trapped, call->mode) ^ file.status.st_mode) & ALLPERMS) == 0;
    if (!is_written_in_place(mount) || strcmp(mount->path, file.path) == 0 || keeps_mode ||
        !has_name_elsewhere(links, &file))
        return notify_not_mine;
    /* A descriptor stays with the file that it was opened on. */
    if (call->path && replace_with_copy(links, file.path) == 0) {
        lookup_forget(access);
        notices_printf(
            links->notices, "link_separated", file.path,
            "%s had another hard link where the tool may not write, so it is now a copy of its own, and "
            "only that is changed; to change both, allow the other's directory with --write",
            file.path);
        return notify_not_mine;
    }
    finding_set(trapped->finding, BOUNDARY_FILESYSTEM, "write", file.path, "filesystem.write",
                "it has another hard link where the tool may not write; replace it with a copy first");
    return notify_logged(notify_return(-EACCES));
}

void hard_links_free(struct hard_links *links)
{
    arena_free(&links->arena);
    json_decref(links->own);
    *links = (struct hard_links){.files = links->files, .notices = links->notices};
}
