/* Plans the tool's environment: a few basics, and what the policy inherits, passes or sets. */
#include <string.h>

#include "lib/base/text.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/variables.h"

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

/* A callback for one variable of an environment. */
typedef void variable_use(struct planner *planner, json_t *variables, const char *name, const char *value);

static void for_each(struct planner *planner, json_t *variables, char *const *environment, variable_use *use)
{
    for (; environment && *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        if (equals)
            use(planner, variables,
                arena_copy_n(&planner->plan->arena, *environment, (size_t)(equals - *environment)),
                equals + 1);
    }
}

static void inherit(struct planner *planner, json_t *variables, const char *name, const char *value)
{
    value = variables_inherit(&planner->plan->arena, &planner->request->policy->inherit, name, value);
    if (value && !json_object_get(variables, name))
        environment_define(variables, name, value);
}

/* `pass` overrides a variable that the jail sets only by its exact name, not by a wildcard. */
static void pass(struct planner *planner, json_t *variables, const char *name, const char *value)
{
    const char *pattern = variables_match(&planner->request->policy->env.pass, name);
    if (pattern && (strcmp(pattern, name) == 0 || !json_object_get(variables, name)))
        environment_define(variables, name, value);
}

/* A service's client may set any variable, so its values override the service's. PATH is planned apart. */
static void pass_from_client(struct planner *planner, json_t *variables, const char *name, const char *value)
{
    if (*value && strcmp(name, "PATH") != 0 && variables_match(&planner->request->policy->env.pass, name))
        environment_define(variables, name, value);
}

/* For a variable that it withholds, a client sends only the name, so an empty value counts. */
static void note_withheld(struct planner *planner, json_t *variables, const char *name, const char *value)
{
    if ((*value || planner->request->client_environment) && !json_object_get(variables, name))
        LIST_ADD(&planner->plan->arena, &planner->plan->withheld_variables, name);
}

static void pass_locations(const struct plan_request *request, json_t *variables)
{
    const struct variable_list *locations = &request->policy->inherit.moved_by;
    for (size_t i = 0; i < locations->count; i++) {
        const char *value = environment_get(request->environment, locations->items[i].name);
        if (value)
            environment_define(variables, locations->items[i].name, value);
    }
}

/*
 * No hard link can lead from a cache into the workdir, and uv warns of that unless it is told to copy. This
 * is not in `env.set`, because uvx would then think an installed tool had other options, and not use it.
 */
static void choose_uv_link_mode(const struct planner *planner, json_t *variables)
{
    if (command_runs(&planner->command, "uv") && !command_runs(&planner->command, "uvx") &&
        !command_has_word(planner->request->argv, "tool") && !json_object_get(variables, "UV_LINK_MODE"))
        environment_define(variables, "UV_LINK_MODE", "copy");
}

static void define_seeds(json_t *variables, struct arena *arena, uint32_t seed)
{
    environment_define(variables, "PYTHONHASHSEED", arena_printf(arena, "%u", seed));
    environment_define(variables, "PERL_HASH_SEED", arena_printf(arena, "0x%08x", seed));
    /* Hides RDRAND and RDSEED from the builds of OpenSSL that seed themselves from the processor. */
    environment_define(variables, "OPENSSL_ia32cap", "~0x4000000000000000:~0x40000");
}

static char *const *callers_of(const struct plan_request *request)
{
    return request->client_environment ? request->client_environment : request->environment;
}

json_t *environment_gather(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct plan_request *request = planner->request;
    const struct env_policy *policy = &request->policy->env;
    char *const *callers = callers_of(request);
    json_t *variables = json_object();
    environment_define(variables, "HOME", request->caller->home);
    environment_define(variables, "USER", request->caller->jail_name);
    if (environment_get(callers, "LOGNAME"))
        environment_define(variables, "LOGNAME", request->caller->jail_name);
    environment_define(variables, "TMPDIR", "/tmp");
    environment_define(variables, "PWD", planner->logical_cwd ? planner->logical_cwd : plan->cwd);
    if (planner->runtime_directory)
        environment_define(variables, "XDG_RUNTIME_DIR", planner->runtime_directory);
    environment_define(variables, "PATH", command_path_plan(planner, environment_get(callers, "PATH")));
    if (request->policy->seed.given)
        define_seeds(variables, &plan->arena, request->policy->seed.value);
    pass_locations(request, variables);
    for_each(planner, variables, request->environment, pass);
    for_each(planner, variables, request->client_environment, pass_from_client);
    for_each(planner, variables, callers, inherit);
    git_settings_plan_variables(planner, variables, callers);
    for (size_t i = 0; i < policy->set.count; i++)
        environment_define(variables, policy->set.items[i].name, policy->set.items[i].value);
    return variables;
}

void environment_finish(struct planner *planner, json_t *variables)
{
    struct plan *plan = planner->plan;
    const struct plan_request *request = planner->request;
    choose_uv_link_mode(planner, variables);
    if (request->own_ca)
        ca_bundle_plan_variables(variables, &plan->arena);
    for (size_t i = 0; i < request->stand_ins.count; i++)
        environment_define(variables, request->stand_ins.items[i].name, request->stand_ins.items[i].value);
    for_each(planner, variables, callers_of(request), note_withheld);
    command_explain_texts(&planner->command, plan, &plan->notices);

    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at))
        LIST_ADD(&plan->arena, &plan->environment,
                 arena_printf(&plan->arena, "%s=%s", json_object_iter_key(at),
                              json_string_value(json_object_iter_value(at))));
    LIST_ADD(&plan->arena, &plan->environment, NULL);
}
