/* For tooljail-weakened-init: takes down those of init's walls that its argv[0] names. See weakened_walls.c.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/tree.h"
#include "sandbox/init/filter.h"
#include "sandbox/init/mask.h"
#include "sandbox/init/network.h"
#include "wrap.h"

static char **callers_environment;

__attribute__((constructor)) static void save_environment(void)
{
    callers_environment = environ;
}

static bool without(const char *wall)
{
    return strstr(program_invocation_name, wall);
}

WRAP(unshare);
int wrap_unshare(int kinds)
{
    int shared = (without("network-namespace") ? CLONE_NEWNET : 0) |
                 (without("ipc-namespace") ? CLONE_NEWIPC : 0) |
                 (without("uts-namespace") ? CLONE_NEWUTS : 0);
    return real_unshare(kinds & ~shared);
}

/* The next six let the set-up go on in a namespace that is not the jail's own. */
WRAP(getpid);
pid_t wrap_getpid(void)
{
    return without("pid-namespace") ? 1 : real_getpid();
}

WRAP(kill);
int wrap_kill(pid_t pid, int signal)
{
    return pid == -1 && without("pid-namespace") ? 0 : real_kill(pid, signal);
}

WRAP(tree_create);
int wrap_tree_create(const char *type, const char *const *options, unsigned attributes)
{
    return !strcmp(type, "proc") && without("pid-namespace") ? tree_clone(AT_FDCWD, "/proc", 0)
                                                             : real_tree_create(type, options, attributes);
}

WRAP(sethostname);
int wrap_sethostname(const char *name, size_t length)
{
    return without("uts-namespace") ? 0 : real_sethostname(name, length);
}

WRAP(network_start_loopback);
int wrap_network_start_loopback(struct error *err)
{
    return without("network-namespace") ? 0 : real_network_start_loopback(err);
}

WRAP(network_configure);
int wrap_network_configure(const struct network_spec *spec, int *sockets, int *service, struct error *err)
{
    if (!without("network-namespace"))
        return real_network_configure(spec, sockets, service, err);
    for (size_t i = 0; i < spec->socket_count; i++)
        sockets[i] = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return 0;
}

WRAP(root_enter);
int wrap_root_enter(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    return without("new-root") ? 0 : real_root_enter(root, spec, err);
}

WRAP(tree_clone);
int wrap_tree_clone(int dir, const char *path, uint64_t attributes)
{
    bool is_grant = dir == AT_FDCWD && (attributes & MOUNT_ATTR_NODEV);
    return real_tree_clone(dir, path,
                           is_grant && without("read-only-mounts") ? MOUNT_ATTR_NODEV : attributes);
}

WRAP(mask_all);
int wrap_mask_all(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    return without("covers") ? 0 : real_mask_all(root, spec, err);
}

WRAP(mask_repair);
int wrap_mask_repair(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    return without("covers") ? 0 : real_mask_repair(root, spec, err);
}

WRAP(filter_load);
int wrap_filter_load(const struct filter_spec *filter, int *listener, struct error *err)
{
    *listener = -1;
    return without("seccomp") ? 0 : real_filter_load(filter, listener, err);
}

WRAP(cap_drop_bound);
int wrap_cap_drop_bound(cap_value_t capability)
{
    return real_cap_drop_bound(without("capabilities") ? -1 : capability);
}

WRAP(prctl);
int wrap_prctl(int option, ...)
{
    va_list rest;
    unsigned long words[4];
    va_start(rest, option);
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = va_arg(rest, unsigned long);
    va_end(rest);
    if (option == PR_SET_DUMPABLE && without("undumpable"))
        words[0] = 1;
    return real_prctl(option, words[0], words[1], words[2], words[3]);
}

WRAP(setsid);
pid_t wrap_setsid(void)
{
    return without("session") ? 0 : real_setsid();
}

WRAP(execvp);
int wrap_execvp(const char *file, char *const *argv)
{
    if (without("environment"))
        environ = callers_environment;
    return real_execvp(file, argv);
}
