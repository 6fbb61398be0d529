/*
 * Builds the Landlock ruleset, which repeats the mounts' grants as a second wall. jail/landlock.c has chosen
 * the rights. There is no network right: the namespace does that.
 */
#include <errno.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"
#include "sandbox/init/init.h"

/* Newer than the oldest headers that this builds with. */
struct ruleset_attributes {
    uint64_t handled_access_fs, handled_access_net, scoped;
};

static int add_rule(int ruleset, const struct mount_spec *mount, int root, struct error *err)
{
    AUTO_FD int fd = resolve_open(root, mount->path);
    struct landlock_path_beneath_attr rule = {.allowed_access = mount->landlock_rights, .parent_fd = fd};
    if (fd < 0 || syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return error_set(err, errno, "add a rule for %s", mount->path);
    return 0;
}

int landlock_build(struct init *init, struct error *err)
{
    const struct jail_spec *spec = &init->spec;
    if (!spec->landlock_handled)
        return 0;
    struct ruleset_attributes attributes = {.handled_access_fs = spec->landlock_handled,
                                            .scoped = spec->landlock_scoped};
    init->ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (init->ruleset < 0)
        return error_set(err, errno, "create a ruleset");
    for (const struct mount_spec *mount = spec->mounts; mount < spec->mounts + spec->mount_count; mount++)
        if (mount->landlock_rights && add_rule(init->ruleset, mount, init->root.tree, err) < 0)
            return -1;
    return 0;
}

int landlock_enforce(struct init *init, struct error *err)
{
    if (init->spec.landlock_handled && syscall(SYS_landlock_restrict_self, init->ruleset, 0) < 0)
        return error_set(err, errno, "enforce the ruleset");
    return 0;
}
