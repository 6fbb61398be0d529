/* The service's requests: one gets one answer at most, and a call only narrows. Nothing is run or stored. */
#include "fuzz.h"

#include <string.h>

#include "../e2e/helpers/wrap.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "programs/service/changes.h"
#include "programs/service/service.h"
#include "programs/service/session_store.h"
#include "programs/service/session_terms.h"

WRAP(call_store_find);
WRAP(changes_handle);
WRAP(fd_open);
WRAP(client_send);
WRAP(queue_submit);
WRAP(session_store_find);
WRAP(sessions_obtain);

#define ROOT "/srv/root"

struct fuzz_client {
    struct service_client client;
    size_t answers;
};

void wrap_client_send(void *owner, const json_t *message)
{
    const json_t *error = json_object_get(message, "error");
    CHECK(++((struct fuzz_client *)owner)->answers == 1);
    CHECK(json_object_get(message, "id") && !error != !json_object_get(message, "result"));
    CHECK(!error || json_integer_value(json_object_get(error, "code")) != RPC_INTERNAL);
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, message);
    CHECK(strcspn(line.data, "\n") == line.length - 1);
}

static void check_beneath(const char *path, const char *base)
{
    CHECK(!path || (path_within(path, base) && !strstr(path, "/../") && strcmp(path_name(path), "..") != 0));
}

/* Every workdir exists. */
int wrap_fd_open(int dir, const char *path, int flags, uint64_t resolve)
{
    (void)dir, (void)flags, (void)resolve;
    check_beneath(path, ROOT);
    return fd_from_bytes("workdir", "", 0);
}

int wrap_call_store_find(struct call_store *call_store, const char *id, const char *key, json_t **row,
                         struct error *err)
{
    (void)call_store, (void)id, (void)key, (void)err;
    *row = NULL;
    return 0;
}

int wrap_changes_handle(const struct rpc_request *rpc, struct error *err)
{
    return rpc_error(err, RPC_NOT_FOUND, "%s %s", rpc->method, member_string(rpc->params, "id"));
}

/* The service's default wall time is no part of a policy, and a session or a background call is free of it.
 */
static struct limits offered_limits(const struct service_config *config, const json_t *params,
                                    bool is_lasting)
{
    const struct catalog_entry *entry = catalog_find(&config->catalog, request_policy_name(params));
    struct limits limits = entry->policy.limits;
    if (is_lasting && entry->has_default_wall_time)
        limits.wall_ms = UNLIMITED;
    return limits;
}

static void check_narrows(const struct request *request, struct limits offered)
{
    const struct limits *own = &request->policy.limits, *most = &offered;
    CHECK(own->wall_ms <= most->wall_ms && own->cpu_ms <= most->cpu_ms && own->millicpus <= most->millicpus);
    CHECK(own->memory <= most->memory && own->disk <= most->disk);
    CHECK(own->processes <= most->processes && own->open_files <= most->open_files);
    CHECK(own->output <= most->output || request->reads_file);
    check_beneath(request->workdir, ROOT);
    check_beneath(request->record, ROOT);
    check_beneath(request->replay, ROOT);
}

int wrap_session_store_find(struct call_store *store, const char *name, json_t **row, struct error *err)
{
    return wrap_call_store_find(store, name, NULL, row, err);
}

/* It builds the session's jail and the call, and then finds no room for a session. */
int wrap_sessions_obtain(struct served_session **out, struct request *request, struct service *service,
                         const char *method, json_t *params, uid_t uid, struct error *err)
{
    (void)out, (void)uid;
    struct service_config *config = &service->config;
    CHECK(catalog_load(&config->catalog, NULL, &config->caller, err) == 0);
    AUTO_JSON json_t *terms = terms_choose(config, method, params, NULL);
    AUTO_REQUEST struct request jail;
    if (request_build_session(&jail, config, terms, err) < 0 ||
        terms_check(config, "fuzzed", terms, method, params, err) < 0 ||
        (request &&
         request_build_in_session(request, config, method, params, terms, &jail.policy.limits, err) < 0))
        return -1;
    check_narrows(&jail, offered_limits(config, params, true));
    if (request)
        check_narrows(request, jail.policy.limits);
    return rpc_error(err, RPC_BUSY, "busy");
}

int wrap_queue_submit(const struct rpc_request *rpc, struct error *err)
{
    struct service *service = client_of(rpc)->service;
    const char *method = rpc->method;
    json_t *params = rpc->params;
    struct service_config *config = &service->config;
    CHECK(catalog_load(&config->catalog, NULL, &config->caller, err) == 0);
    char fingerprint[POLICY_SHA256_SIZE];
    request_fingerprint(fingerprint, &service->call_store.key, method, params);
    AUTO_REQUEST struct request request = {0};
    if (json_object_get(params, "session"))
        return wrap_sessions_obtain(NULL, &request, service, method, params, 0, err);
    if (request_build(&request, config, method, params, err) < 0)
        return -1;
    check_narrows(&request,
                  offered_limits(config, params, json_is_true(json_object_get(params, "background"))));
    check_beneath(request.cwd, request.workdir);
    CHECK(request.argv.count > 1 && !request.argv.items[request.argv.count - 1]);
    rpc_answer(rpc, policy_to_json(&request.policy));
    return 0;
}

bool fuzz_one(const char *bytes, size_t length)
{
    struct service service = {
        .config = {.root = ROOT,
                   .file_tool = "/tooljail-file",
                   .caller = {.real_home = "/home/ada", .cwd = "/", .state = ROOT "/state"}},
        .allow_approve = true};
    struct fuzz_client fuzzed = {.client = {.service = &service}};
    fuzzed.client.rpc = (struct rpc_connection){.protocol = &service_protocol, .owner = &fuzzed};
    bool accepted = rpc_receive(&fuzzed.client.rpc, bytes, length);
    catalog_free(&service.config.catalog);
    return accepted;
}
