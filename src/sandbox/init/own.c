/* Makes what the jail's own directories start with. */
#include "sandbox/init/own.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"

bool own_is_directory(const struct mount_spec *mount)
{
    return mount->kind == INIT_MOUNT_SKELETON || mount->kind == INIT_MOUNT_SCRATCH;
}

int own_make_directory(int own, const struct mount_spec *mount)
{
    mode_t scratch_mode = mount->owner_only ? 0700 : 01777;
    return mkdirat(own, mount->scratch_name, mount->kind == INIT_MOUNT_SKELETON ? 0755 : scratch_mode);
}

/* INNER is the end of PATH. Follows no link: a kept home holds whatever the last tool left there. */
static int make_directory(int top, const char *path, const char *inner)
{
    int existing = resolve_open(top, inner[0] ? inner : "/");
    if (existing >= 0 || errno != ENOENT)
        return existing;
    /* GnuPG ignores its agent's socket unless the directory is private. */
    mode_t mode = 0755;
    if (path_within(path, "/run/user"))
        mode = 0700;
    char above[PATH_MAX];
    AUTO_FD int at = resolve_open(top, "/");
    snprintf(above, sizeof above, "%s", inner + 1);
    for (char *rest = above, *name; at >= 0 && (name = strsep(&rest, "/"));) {
        if (mkdirat(at, name, mode) < 0 && errno != EEXIST && errno != EROFS)
            return -1;
        int next = openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        fd_close(&at);
        at = next;
    }
    return fd_take(&at);
}

/* It spares the tripwire a question about each mount point. */
static void shut_out_lower_layer(int parent, const char *name)
{
    AUTO_FD int point = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    fsetxattr(point, OVERLAY_OPAQUE, "y", 1, 0);
}

static int make_entry(int top, const char *top_path, const struct mount_spec *mount, bool is_upper)
{
    char above[PATH_MAX];
    path_parent(above, mount->path);
    AUTO_FD int parent = make_directory(top, above, above + (top_path[1] ? strlen(top_path) : 0));
    const char *name = path_name(mount->path);
    if (parent < 0)
        return -1;
    int status;
    if (mount->type == S_IFLNK) {
        status = symlinkat(mount->source, parent, name);
    } else if (mount->type == S_IFDIR) {
        status = mkdirat(parent, name, 0755);
        if (status == 0 && is_upper)
            shut_out_lower_layer(parent, name);
    } else {
        AUTO_FD int file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        size_t length = mount->kind == INIT_MOUNT_FILE ? mount->source_length : 0;
        status = file < 0 ? -1 : fd_write_all(file, mount->source, length);
    }
    return status < 0 && errno != EEXIST ? -1 : 0;
}

int own_make_entry(int root, const struct mount_spec *mount)
{
    return make_entry(root, "/", mount, false);
}

/* Takes the mount at *NEXT, and all that lie beneath it. */
static int make_beneath(int own, struct jail_spec *spec, size_t *next, struct error *err)
{
    const struct mount_spec *outer = &spec->mounts[(*next)++];
    AUTO_FD int top = -1;
    if (own_is_directory(outer) && (own_make_directory(own, outer) < 0 ||
                                    (top = openat(own, outer->scratch_name, O_PATH | O_CLOEXEC)) < 0))
        return error_set(err, errno, "make %s in the jail", outer->path);
    while (*next < spec->mount_count && path_within(spec->mounts[*next].path, outer->path)) {
        struct mount_spec *mount = &spec->mounts[*next];
        if (top >= 0 && mount->make_point && make_entry(top, outer->path, mount, true) < 0)
            return error_set(err, errno, "make %s in the jail", mount->path);
        mount->make_point &= top < 0;
        if (make_beneath(own, spec, next, err) < 0)
            return -1;
    }
    return 0;
}

int own_make_all(int own, struct jail_spec *spec, struct error *err)
{
    return make_beneath(own, spec, &(size_t){0}, err);
}
