/* Builds and enforces the Landlock ruleset. jail/landlock.c has chosen the rights. */
#include "sandbox/init/landlock.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"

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

int landlock_build(int *ruleset, const struct jail_spec *spec, int root, struct error *err)
{
    struct ruleset_attributes attributes = {.handled_access_fs = spec->landlock_handled,
                                            .scoped = spec->landlock_scoped};
    *ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (*ruleset < 0)
        return error_set(err, errno, "create a ruleset");
    for (size_t i = 0; i < spec->mount_count; i++)
        if (spec->mounts[i].landlock_rights && add_rule(*ruleset, &spec->mounts[i], root, err) < 0)
            return -1;
    return 0;
}

int landlock_enforce(int ruleset, struct error *err)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_set(err, errno, "enforce the ruleset");
    return 0;
}
