/*
 * For tooljail-weakened: takes down the walls that TOOLJAIL_WITHOUT names, or else the executable's own name,
 * since `tooljail test` passes no such variable on. The linker puts these in the way, so tooljail has no
 * switch for it.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sandbox/init/filter.h"
#include "sandbox/init/landlock.h"
#include "sandbox/init/mask.h"
#include "sandbox/init/namespaces.h"
#include "sandbox/init/network.h"
#include "sandbox/init/tree.h"
#include "sandbox/limits/limiter.h"
#include "wrap.h"

static const char *missing;
static struct arena arena;
static struct string_list callers_environment;

__attribute__((constructor)) static void look(void)
{
    const char *given = getenv("TOOLJAIL_WITHOUT");
    missing = arena_copy(&arena, given ? given : program_invocation_short_name);
    for (char **variable = environ; *variable; variable++)
        LIST_ADD(&arena, &callers_environment, arena_copy(&arena, *variable));
    LIST_ADD(&arena, &callers_environment, NULL);
}

static bool without(const char *wall)
{
    return strstr(missing, wall);
}

WRAP(namespaces_fork);
pid_t wrap_namespaces_fork(uint64_t kinds, int cgroup, int *pidfd, struct error *err)
{
    return real_namespaces_fork(without("pid-namespace") ? kinds & ~(uint64_t)CLONE_NEWPID : kinds, cgroup,
                                pidfd, err);
}

WRAP(unshare);
int wrap_unshare(int kinds)
{
    int shared = (without("network-namespace") ? CLONE_NEWNET : 0) |
                 (without("ipc-namespace") ? CLONE_NEWIPC : 0) |
                 (without("uts-namespace") ? CLONE_NEWUTS : 0);
    return real_unshare(kinds & ~shared);
}

/* The next five let the set-up go on in a namespace that is not the jail's own. */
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

WRAP(network_raise);
int wrap_network_raise(struct error *err)
{
    return without("network-namespace") ? 0 : real_network_raise(err);
}

WRAP(network_enter);
int wrap_network_enter(const struct network_plan *plan, int *sockets, int *service, struct error *err)
{
    if (!without("network-namespace"))
        return real_network_enter(plan, sockets, service, err);
    for (size_t i = 0; i < plan->socket_count; i++)
        sockets[i] = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return 0;
}

WRAP(root_enter);
int wrap_root_enter(const struct root *root, const struct plan *plan, struct error *err)
{
    return without("new-root") ? 0 : real_root_enter(root, plan, err);
}

WRAP(tree_clone);
int wrap_tree_clone(int dir, const char *path, uint64_t attributes)
{
    bool is_grant = dir == AT_FDCWD && (attributes & MOUNT_ATTR_NODEV);
    return real_tree_clone(dir, path,
                           is_grant && without("read-only-mounts") ? MOUNT_ATTR_NODEV : attributes);
}

WRAP(mask_all);
int wrap_mask_all(const struct root *root, const struct plan *plan, struct error *err)
{
    return without("covers") ? 0 : real_mask_all(root, plan, err);
}

WRAP(mask_repair);
int wrap_mask_repair(const struct root *root, const struct plan *plan, struct error *err)
{
    return without("covers") ? 0 : real_mask_repair(root, plan, err);
}

WRAP(landlock_probe);
int wrap_landlock_probe(struct error *err)
{
    return without("landlock") ? 0 : real_landlock_probe(err);
}

WRAP(policy_load);
int wrap_policy_load(struct policy *out, const struct policy_request *request, struct error *err)
{
    int status = real_policy_load(out, request, err);
    if (without("landlock"))
        out->require &= ~(unsigned)REQUIRE_LANDLOCK;
    return status;
}

WRAP(filter_load_standard_allowlist);
int wrap_filter_load_standard_allowlist(struct error *err)
{
    return without("seccomp") ? 0 : real_filter_load_standard_allowlist(err);
}

WRAP(filter_load);
int wrap_filter_load(const struct filter_request *request, struct filter_memory *memory, int *listener,
                     struct error *err)
{
    struct filter_request weaker = *request;
    weaker.level = without("observer") ? WATCH_NOTHING : request->level;
    *listener = -1;
    return without("seccomp") ? 0 : real_filter_load(&weaker, memory, listener, err);
}

/* The tracer believes that it has attached, so as much is watched as ever. */
WRAP(ptrace);
long wrap_ptrace(enum __ptrace_request request, ...)
{
    va_list rest;
    va_start(rest, request);
    pid_t pid = va_arg(rest, pid_t);
    void *address = va_arg(rest, void *), *data = va_arg(rest, void *);
    va_end(rest);
    return without("tracer") ? 0 : real_ptrace(request, pid, address, data);
}

WRAP(cap_drop_bound);
int wrap_cap_drop_bound(cap_value_t capability)
{
    return real_cap_drop_bound(without("capabilities") ? -1 : capability);
}

WRAP(close_range);
int wrap_close_range(unsigned first, unsigned last, int flags)
{
    return first > STDERR_FILENO && without("descriptors") ? 0 : real_close_range(first, last, flags);
}

WRAP(setsid);
pid_t wrap_setsid(void)
{
    return without("session") ? 0 : real_setsid();
}

WRAP(execvp);
int wrap_execvp(const char *file, char *const *argv)
{
    environ = without("environment") ? (char **)callers_environment.items : environ;
    return real_execvp(file, argv);
}

WRAP(limiter_create);
int wrap_limiter_create(struct limiter **out, const struct limiter_request *request, struct error *err)
{
    static const struct limits none = {UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED,
                                       UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED};
    struct limiter_request weaker = *request;
    weaker.limits = without("limiter") ? &none : request->limits;
    return real_limiter_create(out, &weaker, err);
}
