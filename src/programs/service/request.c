/* From a request to the call that it asks for. */
#include "programs/service/request.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sha2.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/db/withhold.h"
#include "lib/policy/merge.h"
#include "lib/policy/shipped.h"
#include "lib/policy/spelling.h"
#include "lib/policy/values.h"
#include "lib/rpc/server.h"
#include "programs/service/transfer.h"

const char *request_policy_name(const json_t *params)
{
    const char *name = member_string(params, "policy");
    return name ? name : "default";
}

static bool is_shipped(const char *name)
{
    for (const struct shipped_document *each = shipped_policies; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return true;
    return false;
}

/* IS_LASTING lifts the time limit that the service puts where a policy has none. */
static int choose_policy(struct policy *out, const struct catalog *catalog, const char *name, bool is_lasting,
                         struct error *err)
{
    const struct catalog_entry *entry = catalog_find(catalog, name);
    if (entry) {
        *out = entry->policy;
        out->arena = (struct arena){0};
        if (is_lasting && entry->has_default_wall_time)
            out->limits.wall_ms = UNLIMITED;
        return 0;
    }
    struct string_list names = {0};
    for (size_t i = 0; i < catalog->count; i++)
        LIST_ADD(&out->arena, &names, catalog->items[i].policy.name);
    error_format(err, 0, "this service has no policy named '%.80s'", name);
    if (is_shipped(name))
        error_append(err, "its operator can offer that one, with --policies");
    else
        spelling_suggest(err, name, &names);
    return rpc_classify(err, RPC_NOT_FOUND);
}

static int lower_limit(struct policy *policy, const char *key, const json_t *value, struct error *err)
{
    const struct field *field = schema_field(&type_limits, key, strlen(key));
    if (!field) {
        struct string_list names = {0};
        schema_list_keys(&names, &policy->arena, &type_limits, "");
        error_format(err, 0, "limits: there is no limit '%.80s'", key);
        spelling_suggest(err, key, &names);
        return rpc_classify(err, RPC_INVALID_PARAMS);
    }
    uint64_t *limit = (uint64_t *)((char *)&policy->limits + field->offset), ceiling = *limit;
    const char *text = json_is_string(value)
                           ? json_string_value(value)
                           : arena_printf(&policy->arena, "%.15g", json_number_value(value));
    struct source source = {&policy->arena, "the request", "/", "/"};
    if (field->type->parse(limit, text, &source, err) < 0) {
        error_prepend(err, "limits.%s", key);
        return rpc_classify(err, RPC_INVALID_PARAMS);
    }
    if (*limit > ceiling)
        return rpc_error(
            err, RPC_NOT_PERMITTED,
            "limits.%s: %.80s is more than the policy '%s' allows; a request can only lower a limit", key,
            text, policy->name);
    return 0;
}

static int lower_limits(struct policy *policy, json_t *limits, struct error *err)
{
    for (void *at = json_object_iter(limits); at; at = json_object_iter_next(limits, at))
        if (lower_limit(policy, json_object_iter_key(at), json_object_iter_value(at), err) < 0)
            return -1;
    return 0;
}

/* As `env.set`, which only the tool's exec reads: an LD_PRELOAD here cannot affect its supervisor. */
static int add_variables(struct policy *policy, json_t *variables, struct error *err)
{
    struct variable_list operators = policy->env.set;
    policy->env.set = (struct variable_list){0};
    for (size_t i = 0; i < operators.count; i++) {
        if (json_object_get(variables, operators.items[i].name))
            return rpc_error(err, RPC_NOT_PERMITTED,
                             "env: the policy '%s' sets %s, and a request cannot change it", policy->name,
                             operators.items[i].name);
        LIST_ADD(&policy->arena, &policy->env.set, operators.items[i]);
    }
    struct source source = {&policy->arena, "the request", "/", "/"};
    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at)) {
        const char *name = json_object_iter_key(at), *value = json_string_value(json_object_iter_value(at));
        if (strchr(name, '='))
            return rpc_error(err, RPC_INVALID_PARAMS, "env: '%.80s' is not a variable's name", name);
        if (merge_override(policy, "env.set", arena_printf(&policy->arena, "%s=%s", name, value), &source,
                           err) < 0)
            return rpc_classify(err, RPC_INVALID_PARAMS);
    }
    return 0;
}

/* The param NAME as a clean path at or beneath BASE, which is also its default. */
static int path_beneath(const char **out, struct arena *arena, const char *base, const json_t *params,
                        const char *name, struct error *err)
{
    const char *given = member_string(params, name);
    char *path = path_join(arena, base, given ? given : ".");
    if (strlen(path) >= PATH_MAX)
        return rpc_error(err, RPC_INVALID_PARAMS, "%s: the path is longer than %d bytes", name, PATH_MAX - 1);
    if (strstr(arena_printf(arena, "%s/", path), "/../"))
        return rpc_error(err, RPC_NOT_PERMITTED, "%s: a path may not have '..' in it; write it as from %s",
                         name, base);
    path_clean(path);
    if (!path_within(path, base))
        return rpc_error(err, RPC_NOT_PERMITTED, "%s: %s is not beneath %s; give a path within it", name,
                         path, base);
    *out = path;
    return 0;
}

/* The first of RULES that covers PATH, or NULL. */
static const char *find_rule(const struct entry_list *rules, const char *path)
{
    for (size_t i = 0; i < rules->count; i++)
        if (glob_match_tree(rules->items[i].text, path))
            return rules->items[i].text;
    return NULL;
}

/* Applies RULES relative to the root, and to each directory between it and the workdir. */
static int check_rules(const struct entry_list *rules, const char *key, const char *inner, struct error *err)
{
    for (const char *rest = inner; *rest; rest = strchrnul(rest + 1, '/'))
        if (find_rule(rules, rest))
            return rpc_error(err, RPC_NOT_PERMITTED, "workdir: %s is under '%s' in the policy's %s",
                             inner + 1, find_rule(rules, rest), key);
    return 0;
}

/* Only for a clear error. A running jail can change the tree afterwards, so the planner checks again. */
static int check_workdir(const struct request *request, const char *root, struct error *err)
{
    const struct workdir_policy *rules = &request->policy.workdir;
    const char *inner = request->workdir + strlen(root);
    if (check_rules(&rules->hide, "workdir.hide", inner, err) < 0 ||
        check_rules(&rules->protect, "workdir.protect", inner, err) < 0 ||
        check_rules(&rules->review, "workdir.review", inner, err) < 0 ||
        check_rules(&rules->review_beneath, "workdir.review_beneath", inner, err) < 0)
        return -1;
    AUTO_FD int directory = fd_open(AT_FDCWD, request->workdir, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (directory >= 0)
        return 0;
    if (errno == ELOOP)
        return rpc_error(err, RPC_NOT_PERMITTED, "workdir: %s has a symbolic link in it; give the real path",
                         request->workdir);
    error_format(err, errno, "workdir: %s", request->workdir);
    return rpc_classify(err, RPC_NOT_FOUND);
}

/* It is read or written outside any jail, so a request can name only a file that is plainly meant for it. */
static int find_recording(const char **out, struct request *request, const struct service_config *config,
                          const json_t *params, const char *name, struct error *err)
{
    if (!member_string(params, name))
        return 0;
    struct policy *policy = &request->policy;
    if (path_beneath(out, &policy->arena, config->root, params, name, err) < 0)
        return -1;
    if (!glob_match("*.har", path_name(*out)))
        return rpc_error(err, RPC_NOT_PERMITTED, "%s: the name of a recording must end in .har", name);
    bool forbidden = find_rule(&policy->filesystem.hide, *out) || path_within(*out, config->caller.state);
    for (size_t i = 0; i < config->hidden.count; i++)
        forbidden |= path_within(*out, config->hidden.items[i]);
    for (size_t i = 0; i < config->protected.count; i++) {
        char real[PATH_MAX];
        forbidden |=
            path_within(*out, realpath(config->protected.items[i], real) ? real : config->protected.items[i]);
    }
    /* Any directory on the way could be a request's workdir, at which these rules are anchored. */
    for (const char *inner = *out + strlen(config->root); inner; inner = strchr(inner + 1, '/'))
        forbidden |= find_rule(&policy->workdir.hide, inner) || find_rule(&policy->workdir.protect, inner) ||
                     find_rule(&policy->workdir.review, inner);
    if (forbidden)
        return rpc_error(err, RPC_NOT_PERMITTED, "%s: %s is hidden or protected; name another file", name,
                         *out);
    return 0;
}

static void add_caller_env(struct request *request, json_t *variables)
{
    struct arena *arena = &request->policy.arena;
    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at))
        LIST_ADD(arena, &request->caller_env,
                 arena_printf(arena, "%s=%s", json_object_iter_key(at),
                              json_string_value(json_object_iter_value(at))));
    if (variables)
        LIST_ADD(arena, &request->caller_env, NULL);
}

static int add_command(struct request *request, const json_t *params, struct error *err)
{
    struct arena *arena = &request->policy.arena;
    const json_t *argv = json_object_get(params, "argv");
    for (size_t i = 0; i < json_array_size(argv); i++)
        LIST_ADD(arena, &request->argv, json_string_value(json_array_get(argv, i)));
    LIST_ADD(arena, &request->argv, NULL);
    add_caller_env(request, json_object_get(params, "caller_env"));
    if (member_is_true(params, "background") && member_is_true(params, "events"))
        return rpc_error(
            err, RPC_INVALID_PARAMS,
            "a request with background is answered at once, and gets no events; use read_output");
    if (member_is_true(params, "open_stdin") &&
        (member_string(params, "stdin") || member_string(params, "stdin_base64")))
        return rpc_error(err, RPC_INVALID_PARAMS, "with open_stdin, send the input by write_stdin");
    return rpc_decode_param(&request->input, params, "stdin", "stdin_base64", err);
}

/* Lists the params that leave the policy alone, so that a new param cannot falsify the recorded policy. */
static bool keeps_policy(const char *method, const json_t *params)
{
    static const char *const harmless[] = {"argv",         "policy",     "workdir",    "cwd",    "stdin",
                                           "stdin_base64", "key",        "labels",     "events", "approved",
                                           "caller_env",   "open_stdin", "join_stderr"};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(harmless); i++)
        count += json_object_get(params, harmless[i]) != NULL;
    return strcmp(method, "run") == 0 && count == json_object_size(params);
}

static int narrow_policy(struct request *out, const struct service_config *config, json_t *params,
                         bool is_lasting, struct error *err)
{
    struct policy *policy = &out->policy;
    if (choose_policy(policy, &config->catalog, request_policy_name(params), is_lasting, err) < 0 ||
        lower_limits(policy, json_object_get(params, "limits"), err) < 0 ||
        add_variables(policy, json_object_get(params, "env"), err) < 0 ||
        path_beneath(&out->workdir, &policy->arena, config->root, params, "workdir", err) < 0)
        return -1;
    return check_workdir(out, config->root, err);
}

int request_build(struct request *out, const struct service_config *config, const char *method,
                  json_t *params, struct error *err)
{
    *out = (struct request){0};
    struct policy *policy = &out->policy;
    if (request_has_terminal(params) || json_object_get(params, "session_id"))
        return rpc_error(err, RPC_INVALID_PARAMS, "%s needs the param 'session'",
                         request_has_terminal(params) ? "tty" : "session_id");
    if (narrow_policy(out, config, params, request_is_open_ended(params), err) < 0 ||
        find_recording(&out->record, out, config, params, "record", err) < 0 ||
        find_recording(&out->replay, out, config, params, "replay", err) < 0)
        return -1;
    if (keeps_policy(method, params))
        out->unnarrowed = catalog_find(&config->catalog, policy->name);
    if (strcmp(method, "run") == 0) {
        if (path_beneath(&out->cwd, &policy->arena, out->workdir, params, "cwd", err) < 0)
            return -1;
        return add_command(out, params, err);
    }
    const char *path;
    if (path_beneath(&path, &policy->arena, out->workdir, params, "path", err) < 0)
        return -1;
    transfer_grant_tool(policy, config->file_tool);
    return transfer_plan(out, config->file_tool, method, path, params, err);
}

int request_build_session(struct request *out, const struct service_config *config, json_t *terms,
                          struct error *err)
{
    *out = (struct request){0};
    bool names_wall_time = json_object_get(json_object_get(terms, "limits"), "wall_time") != NULL;
    if (narrow_policy(out, config, terms, !names_wall_time, err) < 0)
        return -1;
    add_caller_env(out, json_object_get(terms, "caller_env"));
    transfer_grant_tool(&out->policy, config->file_tool);
    return 0;
}

/* The param NAME, from the workdir. Only a process in the jail resolves it, so it may lead anywhere. */
static int path_in_jail(const char **out, struct request *request, const json_t *params, const char *name,
                        struct error *err)
{
    const char *given = member_string(params, name);
    *out = given && *given ? path_join(&request->policy.arena, request->workdir, given) : request->workdir;
    if (strlen(*out) >= PATH_MAX)
        return rpc_error(err, RPC_INVALID_PARAMS, "%s: the path is longer than %d bytes", name, PATH_MAX - 1);
    return 0;
}

static int choose_terminal(struct request *request, const json_t *params, struct error *err)
{
    const json_t *tty = json_object_get(params, "tty");
    if (json_is_true(tty))
        request->terminal = (struct winsize){.ws_row = 24, .ws_col = 80};
    else if (json_object_size(tty) == 2)
        return request_read_size(&request->terminal, tty, err);
    else if (request_has_terminal(params))
        return rpc_error(err, RPC_INVALID_PARAMS, "tty: expected true, or an object with rows and columns");
    return 0;
}

static int add_own_variables(struct request *request, json_t *variables, struct error *err)
{
    struct policy *policy = &request->policy;
    if (!variables)
        return 0;
    if (add_variables(policy, variables, err) < 0)
        return -1;
    for (size_t i = 0; i < policy->env.set.count; i++) {
        const struct variable *each = &policy->env.set.items[i];
        if (json_object_get(variables, each->name))
            LIST_ADD(&policy->arena, &request->env,
                     arena_printf(&policy->arena, "%s=%s", each->name, each->value));
    }
    return 0;
}

int request_build_in_session(struct request *out, const struct service_config *config, const char *method,
                             json_t *params, const json_t *terms, const struct limits *limits,
                             struct error *err)
{
    *out = (struct request){.workdir = member_text(terms, "workdir")};
    if (json_object_get(params, "record") || json_object_get(params, "replay"))
        return rpc_error(err, RPC_INVALID_PARAMS, "record and replay are for a call with a jail of its own");
    if (choose_policy(&out->policy, &config->catalog, request_policy_name(terms),
                      request_is_open_ended(params), err) < 0)
        return -1;
    uint64_t wall_ms = MIN(out->policy.limits.wall_ms, limits->wall_ms);
    out->policy.limits = *limits;
    out->policy.limits.wall_ms = wall_ms;
    if (lower_limits(&out->policy, json_object_get(params, "limits"), err) < 0)
        return json_object_get(terms, "limits") && err->code == RPC_NOT_PERMITTED
                   ? error_advise(err, "the session's own limits hold too")
                   : -1;
    if (strcmp(method, "run") != 0) {
        const char *path;
        if (path_in_jail(&path, out, params, "path", err) < 0)
            return -1;
        return transfer_plan(out, config->file_tool, method, path, params, err);
    }
    if (add_own_variables(out, json_object_get(params, "env"), err) < 0 ||
        path_in_jail(&out->cwd, out, params, "cwd", err) < 0 || choose_terminal(out, params, err) < 0)
        return -1;
    return add_command(out, params, err);
}

void request_free(struct request *request)
{
    buffer_free(&request->input);
    policy_free(&request->policy);
}

void request_fingerprint(char out[POLICY_SHA256_SIZE], const struct record_key *key, const char *method,
                         json_t *params)
{
    AUTO_JSON json_t *compared = json_copy(params);
    json_object_del(compared, "key");
    json_object_del(compared, "labels");
    json_object_del(compared, "events");
    json_object_del(compared, "background");
    json_object_del(compared, "approved");
    json_object_del(compared, "caller_env");
    json_object_set_new(compared, "method", json_string(method));
    size_t length = json_dumpb(compared, NULL, 0, JSON_SORT_KEYS);
    AUTO_FREE char *text = memory_alloc(length + 1);
    json_dumpb(compared, text, length, JSON_SORT_KEYS);
    char plain[POLICY_SHA256_SIZE];
    SHA256Data((const uint8_t *)text, length, plain);
    if (withhold_finds_input(params))
        record_key_digest(out, key, plain, strlen(plain));
    else
        memcpy(out, plain, sizeof plain);
}

bool request_is_repeatable(const struct policy *policy)
{
    if (policy->workdir.mode == WORKDIR_WRITE || policy->home || policy->filesystem.write.count ||
        policy->filesystem.write_if_present.count || policy->filesystem.devices.count)
        return false;
    /* Any list of the section but `deny` counts as a way out, so that a new one errs on the safe side. */
    AUTO_JSON json_t *document = policy_to_json(policy);
    json_t *network = json_object_get(document, "network");
    for (void *at = json_object_iter(network); at; at = json_object_iter_next(network, at))
        if (json_array_size(json_object_iter_value(at)) && strcmp(json_object_iter_key(at), "deny") != 0)
            return false;
    return true;
}
