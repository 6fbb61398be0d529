/* Recreates a directory of an overlay in the upper layer, so that it can be renamed. */
#include "sandbox/init/copy_up.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"

enum {
    MAX_DEPTH = 200
};

/* The tool runs meanwhile, so nothing here follows a link or leaves the overlay. */
static int open_directory(int parent, const char *name)
{
    return fd_open(parent, name, O_RDONLY | O_DIRECTORY,
                   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

static int move(int from_parent, const char *from, int to_parent, const char *to, int depth);

static int move_entries(int from, int to, int depth)
{
    AUTO_DIR DIR *directory = fd_open_directory(from, ".");
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));)
        if (move(from, entry->d_name, to, entry->d_name, depth + 1) < 0)
            return -1;
    return directory ? 0 : -1;
}

/* As rename(2), by way of a new directory where that fails. If it cannot be done, all is put back. */
static int move(int from_parent, const char *from, int to_parent, const char *to, int depth)
{
    struct stat status;
    if (renameat2(from_parent, from, to_parent, to, RENAME_NOREPLACE) == 0)
        return 0;
    AUTO_FD int source = errno == EXDEV && depth < MAX_DEPTH ? open_directory(from_parent, from) : -1;
    if (source < 0 || fstat(source, &status) < 0 || mkdirat(to_parent, to, 0700) < 0)
        return -1;
    AUTO_FD int copy = open_directory(to_parent, to);
    bool moved =
        copy >= 0 && move_entries(source, copy, depth) == 0 && unlinkat(from_parent, from, AT_REMOVEDIR) == 0;
    if (!moved) {
        move_entries(copy, source, depth);
        unlinkat(to_parent, to, AT_REMOVEDIR);
        return -1;
    }
    fd_copy_attributes(source, copy);
    fchmod(copy, status.st_mode & ALLPERMS);
    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    return 0;
}

static void copy_up_directory(int overlay, const char *path)
{
    char above[PATH_MAX], temporary[40];
    uint64_t random;
    AUTO_FD int parent = open_directory(overlay, path_parent(above, path)[1] ? above + 1 : ".");
    if (parent < 0 || getrandom(&random, sizeof random, 0) != sizeof random)
        return;
    snprintf(temporary, sizeof temporary, ".tooljail-%016jx", (uintmax_t)random);
    if (move(parent, path_name(path), parent, temporary, 0) == 0)
        renameat2(parent, temporary, parent, path_name(path), RENAME_NOREPLACE);
}

static const struct mount_spec *find_mount(const struct jail_spec *spec, const char *path)
{
    const struct mount_spec *mount = &spec->mounts[spec->mount_count - 1];
    while (mount > spec->mounts && !path_within(path, mount->path))
        mount--;
    return mount;
}

int copy_up_serve(int service, int root, const struct jail_spec *spec)
{
    char path[PATH_MAX + 1] = "";
    if (fd_receive(service, path, PATH_MAX, NULL, 0) <= 0)
        return -1;
    const struct mount_spec *mount = find_mount(spec, path);
    bool is_private = mount->kind == INIT_MOUNT_STAGED || mount->kind == INIT_MOUNT_SCRATCH;
    AUTO_FD int overlay = is_private ? resolve_open(root, mount->path) : -1;
    if (overlay >= 0 && path[strlen(mount->path)])
        copy_up_directory(overlay, path + strlen(mount->path));
    return fd_send(service, "", 1, NULL, 0);
}
