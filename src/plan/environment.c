/* Plans the tool's environment: empty, but for a few basics and what the policy passes or sets. */
#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "base/path.h"
#include "plan/planner.h"

static bool defines(const char *assignment, const char *name)
{
    size_t length = strlen(name);
    return strncmp(assignment, name, length) == 0 && assignment[length] == '=';
}

const char *environment_get(char *const *environment, const char *name)
{
    for (; *environment; environment++)
        if (defines(*environment, name))
            return *environment + strlen(name) + 1;
    return NULL;
}

static void define(struct plan *plan, const char *name, const char *value, bool replace)
{
    const char *assignment = arena_printf(&plan->arena, "%s=%s", name, value);
    for (size_t i = 0; i < plan->environment.count; i++) {
        if (defines(plan->environment.items[i], name)) {
            if (replace)
                plan->environment.items[i] = assignment;
            return;
        }
    }
    LIST_ADD(&plan->arena, &plan->environment, assignment);
}

void environment_define(struct plan *plan, const char *name, const char *value)
{
    define(plan, name, value, true);
}

/* Looking for a program where the jail cannot see would only fill the log. */
static const char *visible_path(struct plan *plan, const char *caller_path)
{
    AUTO_BUFFER struct buffer path = {0};
    char *rest = arena_copy(&plan->arena, caller_path ? caller_path : "");
    for (char *directory; (directory = strsep(&rest, ":"));) {
        if (directory[0] != '/')
            continue;
        path_clean(directory);
        const struct mount *mount = plan_mount_at(plan, directory);
        bool shown = mount_is_grant(mount) || mount->kind == MOUNT_LINK || mount->kind == MOUNT_KEPT_HOME;
        if (shown && !plan_hides(plan, directory))
            buffer_printf(&path, "%s%s", path.length ? ":" : "", directory);
    }
    return path.length ? arena_copy(&plan->arena, path.data) : "/usr/local/bin:/usr/bin:/bin";
}

/* A basic variable gives way to its own name in `pass`, but not to a wildcard. */
static void pass(struct plan *plan, const struct entry_list *patterns, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return;
    const char *name = arena_copy_n(&plan->arena, assignment, (size_t)(equals - assignment));
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i].text, name, 0) == 0)
            define(plan, name, equals + 1, strcmp(patterns->items[i].text, name) == 0);
}

static void define_seeds(struct plan *plan, uint32_t seed)
{
    define(plan, "PYTHONHASHSEED", arena_printf(&plan->arena, "%u", seed), true);
    define(plan, "PERL_HASH_SEED", arena_printf(&plan->arena, "0x%08x", seed), true);
    /* Hides RDRAND and RDSEED from the builds of OpenSSL that seed themselves from the processor. */
    define(plan, "OPENSSL_ia32cap", "~0x4000000000000000:~0x40000", true);
}

void environment_plan(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct plan_request *request = planner->request;
    const struct env_policy *policy = &request->policy->env;
    define(plan, "HOME", request->caller->home, true);
    define(plan, "USER", request->caller->jail_name, true);
    define(plan, "TMPDIR", "/tmp", true);
    define(plan, "PWD", plan->cwd, true);
    define(plan, "PATH", visible_path(plan, environment_get(request->environment, "PATH")), true);
    if (request->policy->seed.given)
        define_seeds(plan, request->policy->seed.value);
    for (char *const *assignment = request->environment; *assignment; assignment++)
        pass(plan, &policy->pass, *assignment);
    for (size_t i = 0; i < policy->set.count; i++)
        define(plan, policy->set.items[i].name, policy->set.items[i].value, true);
    if (request->own_ca)
        trust_plan_variables(plan);
    for (size_t i = 0; i < request->stand_ins.count; i++)
        define(plan, request->stand_ins.items[i].name, request->stand_ins.items[i].value, true);
    LIST_ADD(&plan->arena, &plan->environment, NULL);
}
