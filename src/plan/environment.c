/* Plans the tool's environment: empty, but for a few basics and what the policy passes or sets. */
#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/planner.h"

const char *environment_get(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

/* A JSON object serves as a hash table that keeps its order. Neither names nor values need be UTF-8. */
void environment_define(json_t *variables, const char *name, const char *value)
{
    json_object_set_new_nocheck(variables, name, json_string_nocheck(value));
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
static void pass(json_t *variables, struct arena *arena, const struct entry_list *patterns,
                 const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return;
    const char *name = arena_copy_n(arena, assignment, (size_t)(equals - assignment));
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i].text, name, 0) == 0 &&
            (strcmp(patterns->items[i].text, name) == 0 || !json_object_get(variables, name)))
            environment_define(variables, name, equals + 1);
}

static void define_seeds(json_t *variables, struct arena *arena, uint32_t seed)
{
    environment_define(variables, "PYTHONHASHSEED", arena_printf(arena, "%u", seed));
    environment_define(variables, "PERL_HASH_SEED", arena_printf(arena, "0x%08x", seed));
    /* Hides RDRAND and RDSEED from the builds of OpenSSL that seed themselves from the processor. */
    environment_define(variables, "OPENSSL_ia32cap", "~0x4000000000000000:~0x40000");
}

void environment_plan(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct plan_request *request = planner->request;
    const struct env_policy *policy = &request->policy->env;
    AUTO_JSON json_t *variables = json_object();
    environment_define(variables, "HOME", request->caller->home);
    environment_define(variables, "USER", request->caller->jail_name);
    environment_define(variables, "TMPDIR", "/tmp");
    environment_define(variables, "PWD", plan->cwd);
    environment_define(variables, "PATH", visible_path(plan, environment_get(request->environment, "PATH")));
    if (request->policy->seed.given)
        define_seeds(variables, &plan->arena, request->policy->seed.value);
    for (char *const *assignment = request->environment; *assignment; assignment++)
        pass(variables, &plan->arena, &policy->pass, *assignment);
    for (size_t i = 0; i < policy->set.count; i++)
        environment_define(variables, policy->set.items[i].name, policy->set.items[i].value);
    if (request->own_ca)
        trust_plan_variables(variables, &plan->arena);
    for (size_t i = 0; i < request->stand_ins.count; i++)
        environment_define(variables, request->stand_ins.items[i].name, request->stand_ins.items[i].value);

    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at))
        LIST_ADD(&plan->arena, &plan->environment,
                 arena_printf(&plan->arena, "%s=%s", json_object_iter_key(at),
                              json_string_value(json_object_iter_value(at))));
    LIST_ADD(&plan->arena, &plan->environment, NULL);
}
