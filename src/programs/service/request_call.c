/* What a request says of how its call runs, and what the operator adds to every jail. */
#include "programs/service/request.h"

#include "lib/policy/http.h"
#include "lib/policy/schema.h"
#include "lib/policy/values.h"
#include "lib/rpc/server.h"

/* Those of every policy: a file that only another one extends is read again at the next SIGHUP. */
struct string_list request_own_files(struct arena *arena, const struct service_config *config)
{
    struct string_list files = {0};
    LIST_ADD(arena, &files, config->runner);
    LIST_ADD(arena, &files, config->differ);
    if (config->mcp)
        LIST_ADD(arena, &files, config->mcp);
    for (size_t i = 0; i < config->protected.count; i++)
        LIST_ADD(arena, &files, config->protected.items[i]);
    for (size_t i = 0; i < config->catalog.count; i++) {
        const struct string_list *chain = &config->catalog.items[i].policy.files;
        for (size_t j = 0; j < chain->count; j++)
            LIST_ADD(arena, &files, chain->items[j]);
    }
    return files;
}

/* A call under one policy must not read the secrets of another. */
struct string_list request_secret_files(struct arena *arena, const struct service_config *config)
{
    struct string_list files = {0};
    for (size_t i = 0; i < config->catalog.count; i++) {
        const struct policy *policy = &config->catalog.items[i].policy;
        for (size_t j = 0; j < policy->secrets.count; j++)
            if (policy->secrets.items[j].from_file)
                LIST_ADD(arena, &files, policy->secrets.items[j].from_file);
    }
    return files;
}

struct call_request request_to_call(struct arena *arena, const struct service_config *config,
                                    const struct request *request)
{
    return (struct call_request){
        .policy = &request->policy,
        .caller = &config->caller,
        .argv = (char *const *)request->argv.items,
        .root = config->root,
        .client_environment = (char *const *)request->caller_env.items,
        .workdir = request->workdir,
        .cwd = request->cwd,
        .record = request->record,
        .replay = request->replay,
        .cgroup_dir = config->cgroup_dir,
        .own_files = request_own_files(arena, config),
        .hidden = config->hidden,
        .secret_files = request_secret_files(arena, config),
    };
}

void request_copy_named_limits(struct limits *out, const struct request *request, json_t *params)
{
    for (const struct field *field = type_limits.fields; field->name; field++)
        if (json_object_get(json_object_get(params, "limits"), field->name))
            memcpy((char *)out + field->offset, (const char *)&request->policy.limits + field->offset,
                   sizeof(uint64_t));
}

bool request_has_terminal(const json_t *params)
{
    const json_t *tty = json_object_get(params, "tty");
    return tty && !json_is_false(tty);
}

bool request_has_open_stdin(const json_t *params)
{
    bool has_input = json_object_get(params, "stdin") || json_object_get(params, "stdin_base64");
    return member_is_true(params, "open_stdin") || (request_has_terminal(params) && !has_input);
}

bool request_is_open_ended(const json_t *params)
{
    return member_is_true(params, "background") ||
           (json_object_get(params, "session") && request_has_open_stdin(params));
}

int request_read_size(struct winsize *out, const json_t *size, struct error *err)
{
    uint64_t rows = member_count(size, "rows"), columns = member_count(size, "columns");
    if (rows == 0 || rows > UINT16_MAX || columns == 0 || columns > UINT16_MAX)
        return rpc_error(err, RPC_INVALID_PARAMS, "a terminal needs rows and columns, each from 1 to 65535");
    *out = (struct winsize){.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};
    return 0;
}
