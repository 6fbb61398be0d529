/* tooljail-mcp, executed by `tooljail mcp`: checks the options, then serves. See tooljail-mcp(1). */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/result/status.h"
#include "lib/rpc/socket.h"
#include "programs/mcp/server.h"
#include "sandbox/plan/host.h"
#include "sandbox/session/registry.h"

struct mcp_options {
    struct policy_request policy;
    const char *workdir, *session;
};
#define OPTIONS_STRUCT struct mcp_options

/* clang-format off */
static const struct option_row rows[] = {
    {"--policy", 'p', "NAME|FILE", FIELD(OPTION_LIST, policy.names), "the policy (default: default); repeat to combine"},
    {"--workdir", 'C', "DIR", FIELD(OPTION_TEXT, workdir), "the workdir (default: the current directory)"},
    {"--session", 0, "[NAME]", FIELD(OPTION_OPTIONAL, session), "one jail for all calls, with a shell's state and background jobs"},
    HELP_ROW,
};
/* clang-format on */

static const struct command_syntax syntax = {"tooljail", "mcp [-p POLICY] [-C DIR] [--session [NAME]]",
                                             "Serves jailed tools over MCP, on stdin and stdout.", rows};

/* The service would find a bad policy too, but only at the model's first call. */
static int choose_policy(struct mcp_backend *backend, struct mcp_options *settings, struct arena *arena,
                         struct error *err)
{
    struct policy_request *request = &settings->policy;
    if (request->names.count == 0)
        LIST_ADD(arena, &request->names, "default");
    struct policy policy;
    int status = policy_load(&policy, request, err);
    backend->needs_approval = status == 0 && policy.approval == APPROVAL_ASK;
    policy_free(&policy);
    backend->extends = json_array();
    for (size_t i = 0; status == 0 && i < request->names.count; i++) {
        const char *name = request->names.items[i];
        const char *whole = policy_names_a_file(name) ? path_join(arena, request->cwd, name) : name;
        if (json_array_append_new(backend->extends, json_string(whole)) < 0)
            return error_set(err, 0, "%s: the path is not UTF-8; move the policy to one that is", whole);
    }
    return status;
}

/* A service of its own would let the calls bypass the run's ledger, budgets and approvals. */
static int join_flow(struct mcp_backend *backend, const struct mcp_options *settings, struct error *err)
{
    const struct string_list *names = &settings->policy.names;
    if (settings->session)
        return error_set(err, 0,
                         "--session cannot be used under tooljail-flow, which could not resume a run "
                         "whose calls depend on a live jail; leave it out");
    backend->flow = getenv("TOOLJAIL_SOCKET");
    backend->policy = names->count ? names->items[0] : "default";
    if (names->count > 1 || policy_names_a_file(backend->policy))
        return error_set(err, 0,
                         "under tooljail-flow, -p takes one name, of a policy that the run's service offers");
    return 0;
}

static int resolve_paths(struct mcp_backend *backend, const char *given, const struct caller *caller,
                         struct arena *arena, struct error *err)
{
    struct host host;
    if (host_open(&host, arena, caller, given, NULL, err) < 0)
        return -1;
    struct host_path workdir = host_locate(&host, host.writable.items[0]);
    struct host_path state = host_locate(&host, caller->state);
    fd_close(&host.root);
    if (workdir.error || !S_ISDIR(workdir.status.st_mode))
        return error_set(err, workdir.error ? workdir.error : ENOTDIR, "workdir: %s", workdir.path);
    /* Many MCP hosts start their servers in the home, or in the root directory. */
    if (given ? strcmp(workdir.path, "/") == 0 : path_within(caller->real_home, workdir.path))
        return error_set(err, 0, "%s is your home or above it; name a project's directory with -C",
                         workdir.path);
    backend->workdir = workdir.path;
    backend->state = caller->state;
    return host_check_links(&host, &state, true, err);
}

static int serve(struct mcp_backend *backend, struct mcp_options *settings, struct arena *arena,
                 struct error *err)
{
    struct caller caller;
    if (caller_identify(&caller, arena, err) < 0)
        return -1;
    settings->policy.home = caller.real_home;
    settings->policy.cwd = caller.cwd;
    int status;
    if (rpc_is_flow_socket(getenv("TOOLJAIL_SOCKET")))
        status = join_flow(backend, settings, err);
    else
        status = choose_policy(backend, settings, arena, err);
    if (status < 0 || resolve_paths(backend, settings->workdir, &caller, arena, err) < 0)
        return -1;
    if (!settings->session)
        return server_run(backend, NULL, err);
    struct mcp_session session = {.name = *settings->session ? settings->session : "mcp", .backend = backend};
    if (session_check_name(session.name, err) < 0)
        return error_context(err, "--session");
    status = server_run(backend, &session, err);
    mcp_session_close(&session);
    return status;
}

/* ARGV[0] is the path of tooljail itself, and the command's name follows. */
int main(int argc, char **argv)
{
    if (argc < 2 || argv[0][0] != '/' || strcmp(argv[1], "mcp") != 0) {
        cli_print("this program is started by tooljail mcp");
        return STATUS_REFUSED;
    }
    AUTO_ARENA struct arena arena = {0};
    struct mcp_options settings = {0};
    struct error err;
    struct mcp_backend backend = {.runner = argv[0], .policy = BACKEND_POLICY, .slot = -1, .handle = -1};
    int status = options_parse(&settings, &syntax, argv + 1, NULL, &arena, &err);
    if (status == 0)
        status = serve(&backend, &settings, &arena, &err);
    backend_stop(&backend);
    return status < 0 ? cli_fail(&err) : 0;
}
