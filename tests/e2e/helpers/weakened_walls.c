/*
 * For tooljail-weakened: takes down the walls that TOOLJAIL_WITHOUT names, or else the executable's own name,
 * since `tooljail test` passes no such variable on. The linker redirects calls to these, so tooljail has no
 * switch for it.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "lib/base/helper.h"
#include "sandbox/jail/landlock.h"
#include "sandbox/jail/message.h"
#include "sandbox/jail/namespaces.h"
#include "sandbox/limits/limiter.h"
#include "wrap.h"

static const char *missing;
static struct arena arena;
static struct string_list init_environment;

static bool without(const char *wall)
{
    return strstr(missing, wall);
}

__attribute__((constructor)) static void read_walls(void)
{
    const char *given = getenv("TOOLJAIL_WITHOUT");
    missing = arena_copy(&arena, given ? given : program_invocation_short_name);
    for (char **variable = environ; *variable && without("environment"); variable++)
        LIST_ADD(&arena, &init_environment, arena_copy(&arena, *variable));
    LIST_ADD(&arena, &init_environment, NULL);
}

/* These two start tooljail-weakened-init, which finds the walls in its argv[0]. */
WRAP(helper_find);
int wrap_helper_find(char out[PATH_MAX], const char *name, struct error *err)
{
    return real_helper_find(out, strcmp(name, INIT_PROGRAM) == 0 ? "tooljail-weakened-init" : name, err);
}

WRAP(fexecve);
int wrap_fexecve(int program, char *const *argv, char *const *environment)
{
    (void)environment;
    return real_fexecve(program, (char *[]){(char *)missing, argv[1], NULL}, (char **)init_environment.items);
}

WRAP(namespaces_fork);
pid_t wrap_namespaces_fork(uint64_t kinds, int cgroup, int *pidfd, struct error *err)
{
    return real_namespaces_fork(without("pid-namespace") ? kinds & ~(uint64_t)CLONE_NEWPID : kinds, cgroup,
                                pidfd, err);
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

WRAP(filter_choose);
int wrap_filter_choose(struct filter_programs *out, const struct filter_request *request,
                       enum watch_level level, struct error *err)
{
    return real_filter_choose(out, request, without("observer") ? WATCH_NOTHING : level, err);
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

WRAP(close_range);
int wrap_close_range(unsigned first, unsigned last, int flags)
{
    return first > STDERR_FILENO && without("descriptors") ? 0 : real_close_range(first, last, flags);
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
