/* Brings the jail of a session up to date with the host. The supervisor has decided what is to change. */
#include "sandbox/init/update.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"
#include "lib/base/tree.h"
#include "sandbox/init/control.h"
#include "sandbox/init/mask.h"

/* overlayfs keeps what it has looked up in its lower layer. Reconfiguring drops all that is not in use. */
void update_forget_names(const struct init *init, const char *overlay)
{
    AUTO_FD int top = resolve_open(init->root.tree, overlay);
    AUTO_FD int context = top < 0 ? -1 : fspick(top, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);
    if (context >= 0)
        fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
}

void update_refresh(const struct init *init)
{
    for (size_t i = 0; i < init->spec.mount_count; i++) {
        const struct mount_spec *mount = &init->spec.mounts[i];
        if (mount->kind == INIT_MOUNT_OVERLAY || mount->kind == INIT_MOUNT_STAGED)
            update_forget_names(init, mount->path);
    }
}

/* The order leaves no moment in which a running tool could read or move what is masked before and after. */
static int apply(struct init *init, struct update_spec *update, struct error *err)
{
    struct root *root = &init->root;
    if (mask_each(root, &update->stricter, err) < 0)
        return -1;
    for (size_t i = 0; i < update->stale.count; i++)
        mask_remove(root->tree, update->stale.items[i].path);
    /* A pin keeps its directory in use. */
    if (init->is_idle)
        mask_remove_pins(root);
    update_refresh(init);
    if (mask_replace_pins(root, &update->pins, err) < 0)
        return -1;
    /* With no pins of its own to add. */
    return mask_repair(root, &(struct jail_spec){.masks = update->masks}, err) < 0 ? -1 : 0;
}

int update_masks(struct init *init, const int *fds, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct update_spec update;
    size_t length;
    char *bytes;
    if (control_read_message(&bytes, &length, &arena, fds[0], err) < 0 ||
        spec_decode_update(&update, &arena, bytes, length, err) < 0 || apply(init, &update, err) < 0) {
        fd_send(fds[1], err, sizeof *err, NULL, 0);
        return -1;
    }
    init->spec.masks = update.masks;
    init->spec.pins = update.pins;
    struct arena old = init->update_arena;
    init->update_arena = arena;
    arena = old;
    fd_send(fds[1], "", 1, NULL, 0);
    return 0;
}

void update_open_skeleton(const struct init *init, int number, const int *fds)
{
    const struct jail_spec *spec = &init->spec;
    if (number < 0 || (size_t)number >= spec->mount_count || spec->mounts[number].kind != INIT_MOUNT_SKELETON)
        return;
    AUTO_FD int top = resolve_open(init->root.tree, spec->mounts[number].path);
    AUTO_FD int tree = top < 0 ? -1 : tree_clone_top(top, 0);
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    if (tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &writable, sizeof writable) == 0)
        fd_send(fds[0], "", 1, &tree, 1);
}
