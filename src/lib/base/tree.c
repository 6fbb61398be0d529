/* Mount trees held by descriptor. */
#include "lib/base/tree.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/fd.h"

int tree_create(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_FD int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    for (; *options; options += 2)
        if (fsconfig(context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0], options[1],
                     0) < 0)
            return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
}

static int clone_mounts(int dir, const char *path, unsigned depth, uint64_t attributes)
{
    unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | depth | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    AUTO_FD int tree = open_tree(dir, path, flags);
    struct mount_attr added = {.attr_set = attributes | MOUNT_ATTR_NOSUID};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &added, sizeof added) < 0)
        return -1;
    return fd_take(&tree);
}

int tree_clone(int dir, const char *path, uint64_t attributes)
{
    return clone_mounts(dir, path, AT_RECURSIVE, attributes);
}

int tree_clone_top(int dir, uint64_t attributes)
{
    int tree = clone_mounts(dir, "", 0, attributes);
    if (tree < 0 && errno == EINVAL)
        return tree_clone(dir, "", attributes);
    return tree;
}

int tree_attach(int tree, int point)
{
    return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int tree_make_read_only(int tree)
{
    struct mount_attr added = {.attr_set = MOUNT_ATTR_RDONLY};
    return mount_setattr(tree, "", AT_EMPTY_PATH, &added, sizeof added);
}
