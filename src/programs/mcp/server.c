/* The MCP server: its loop, and the methods of all protocol revisions. */
#include "programs/mcp/server.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "programs/mcp/task.h"

#define MODERN_VERSION "2026-07-28"
#define BATCH_VERSION "2025-03-26" /* the only revision that has batches */

enum {
    TASK_LIMIT = 64,
    MCP_UNSUPPORTED_VERSION = -32022
};

struct mcp_server {
    struct mcp_backend *backend;
    struct mcp_session *session; /* or NULL */
    struct rpc_connection client;
    struct rpc_lines lines;
    struct loop loop;
    struct watch input, signals;
    int write_error;     /* an errno value, or 0 */
    bool legacy_elicits; /* the capability that `initialize` declared */
    bool ended;
    struct task tasks[TASK_LIMIT];
};

static bool can_elicit(const json_t *capabilities)
{
    const json_t *modes = json_object_get(capabilities, "elicitation");
    return json_is_object(modes) && (json_object_get(modes, "form") || !json_object_get(modes, "url"));
}

static json_t *describe_server(const struct mcp_server *server)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "These tools work in a jail, under a policy that the user chose. The workdir is %s.",
                  server->backend->workdir);
    if (server->session)
        buffer_add_text(&text, " All calls share that jail: its /tmp, home, loopback and processes.");
    return json_pack("{s{s{}} so}", "capabilities", "tools", "instructions", text_json(text.data));
}

static json_t *uncached(json_t *result)
{
    json_object_update_new(result, json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
    return result;
}

static int handle_initialize(const struct rpc_request *request, struct error *err)
{
    (void)err;
    static const char *const versions[] = {"2025-11-25", "2025-06-18", BATCH_VERSION, "2024-11-05"};
    struct mcp_server *server = request->connection->owner;
    const char *version = versions[0];
    for (size_t i = 0; i < COUNT(versions); i++)
        version = member_is(request->params, "protocolVersion", versions[i]) ? versions[i] : version;
    server->client.batch_max = strcmp(version, BATCH_VERSION) == 0 ? TASK_LIMIT : 0;
    /* JSON-RPC has null for an id that could not be read. MCP's schema forbids that from this revision on. */
    server->client.omits_null_id = strcmp(version, "2025-11-25") >= 0;
    server->legacy_elicits = can_elicit(json_object_get(request->params, "capabilities"));
    json_t *result = describe_server(server);
    json_object_update_new(
        result, json_pack("{ss so}", "protocolVersion", version, "serverInfo", message_server_info()));
    return message_reply(request, result);
}

static int handle_discover(const struct rpc_request *request, struct error *err)
{
    (void)err;
    json_t *result = uncached(describe_server(request->connection->owner));
    json_object_set_new(result, "supportedVersions", json_pack("[s]", MODERN_VERSION));
    return message_reply(request, result);
}

static int handle_ping(const struct rpc_request *request, struct error *err)
{
    (void)err;
    return message_reply(request, json_object());
}

static int handle_list(const struct rpc_request *request, struct error *err)
{
    (void)err;
    const struct mcp_server *server = request->connection->owner;
    json_t *result = json_pack("{so}", "tools", tools_list(server->session));
    return message_reply(request, message_is_modern(request) ? uncached(result) : result);
}

static struct task *task_awaiting(struct mcp_server *server, const json_t *token, bool modern)
{
    for (struct task *task = server->tasks; task < server->tasks + TASK_LIMIT; task++)
        if (task_awaits(task, token) && message_is_modern(&task->request) == modern)
            return task;
    return NULL;
}

/* The tool and its arguments must be the same: an approval covers only the call that the user was shown. */
static int resume(struct mcp_server *server, const struct mcp_tool *tool, const struct rpc_request *request,
                  bool elicits, struct error *err)
{
    const json_t *params = request->params;
    const json_t *reply = json_object_get(json_object_get(params, "inputResponses"), "allow");
    struct task *task = task_awaiting(server, json_object_get(params, "requestState"), true);
    if (!message_is_modern(request) || !task || task->tool != tool ||
        !json_equal(json_object_get(params, "arguments"), json_object_get(task->request.params, "arguments")))
        return rpc_error(
            err, RPC_INVALID_PARAMS,
            "this requestState is unknown, used, expired, or another call's; call again without it");
    task_set_request(task, request, elicits);
    if (reply || !elicits)
        task_answer(task, reply);
    else
        task_ask_again(task);
    return 0;
}

static int start(struct mcp_server *server, const struct mcp_tool *tool, const struct rpc_request *request,
                 bool elicits, struct error *err)
{
    if (tools_check_arguments(tool, json_object_get(request->params, "arguments"), err) < 0)
        return -1;
    for (struct task *task = server->tasks; task < server->tasks + TASK_LIMIT; task++) {
        if (task->tool)
            continue;
        int socket = backend_connect(server->backend, err);
        if (socket < 0)
            return -1;
        task_set_request(task, request, elicits);
        task_start(task, tool, socket);
        return 0;
    }
    return error_set(err, 0, "%d calls are in flight; try again when one has ended", TASK_LIMIT);
}

static int handle_call(const struct rpc_request *request, struct error *err)
{
    struct mcp_server *server = request->connection->owner;
    const struct mcp_tool *tool = tools_find(request->params, server->session);
    bool elicits = server->legacy_elicits;
    if (message_is_modern(request))
        elicits = can_elicit(message_meta(request, MCP_META "clientCapabilities"));
    if (!tool)
        return rpc_error(err, RPC_INVALID_PARAMS, "no such tool; see tools/list");
    if (json_object_get(request->params, "requestState"))
        return resume(server, tool, request, elicits, err);
    if (start(server, tool, request, elicits, err) < 0)
        message_reply(request, tools_failure(err->message));
    return 0;
}

static int handle_cancelled(const struct rpc_request *request, struct error *err)
{
    (void)err;
    struct mcp_server *server = request->connection->owner;
    for (struct task *task = server->tasks; task < server->tasks + TASK_LIMIT; task++)
        if (json_equal(task->request.id, json_object_get(request->params, "requestId")))
            task_end(task);
    return 0;
}

static void on_response(void *server, const json_t *message)
{
    struct task *task = task_awaiting(server, json_object_get(message, "id"), false);
    if (task)
        task_answer(task, json_object_get(message, "result"));
}

static bool check_version(const struct rpc_request *request, const struct rpc_method *method)
{
    (void)method;
    const json_t *meta = json_object_get(request->params, "_meta");
    const char *key = MCP_META "protocolVersion";
    if (!request->id || !json_object_get(meta, key) || member_is(meta, key, MODERN_VERSION))
        return true;
    rpc_refuse(request, MCP_UNSUPPORTED_VERSION,
               json_pack("{s[s] ss}", "supported", MODERN_VERSION, "requested", member_text(meta, key)),
               "unsupported protocol version");
    return false;
}

static void write_message(void *owner, const json_t *message)
{
    struct mcp_server *server = owner;
    if (!server->write_error && text_write_json_line(STDOUT_FILENO, message) < 0)
        server->write_error = errno;
}

static const struct rpc_method methods[] = {
    {"initialize", NULL, handle_initialize, false},
    {"server/discover", NULL, handle_discover, false},
    {"ping", NULL, handle_ping, false},
    {"tools/list", NULL, handle_list, false},
    {"tools/call", NULL, handle_call, false},
    {0},
};
static const struct rpc_method notifications[] = {{"notifications/cancelled", NULL, handle_cancelled, false},
                                                  {0}};

static const struct rpc_protocol protocol = {.methods = methods,
                                             .hint = "this server has only tools",
                                             .send = write_message,
                                             .admit = check_version,
                                             .notifications = notifications,
                                             .responded = on_response,
                                             .version_optional = true,
                                             .strict_ids = true};

static void on_line(void *client, const char *line, size_t length)
{
    rpc_receive(client, line, length);
}

static void on_input(void *owner)
{
    struct mcp_server *server = owner;
    ssize_t received = rpc_lines_read(&server->lines, STDIN_FILENO);
    if (received == 0 || (received < 0 && errno != EAGAIN)) {
        server->ended = true;
        rpc_lines_end(&server->lines);
    }
}

static void on_signal(void *owner)
{
    ((struct mcp_server *)owner)->ended = true;
}

int server_run(struct mcp_backend *backend, struct mcp_session *session, struct error *err)
{
    sigset_t ending = SIGNAL_SET(SIGTERM, SIGHUP, SIGINT);
    AUTO_FD int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (signals < 0)
        return error_set(err, errno, "signalfd");
    sigprocmask(SIG_BLOCK, &ending, NULL);

    struct mcp_server server = {
        .backend = backend,
        .session = session,
        .client = {.protocol = &protocol, .owner = &server, .omits_null_id = true},
        .lines = {.max = RPC_LINE_MAX, .received = on_line, .owner = &server.client},
        .input = {.fd = STDIN_FILENO, .events = POLLIN, .ready = on_input, .owner = &server},
        .signals = {.fd = signals, .events = POLLIN, .ready = on_signal, .owner = &server}};
    /* The loop dispatches in reverse, so input comes last, and a new task sees no stale poll result. */
    loop_add(&server.loop, &server.input);
    loop_add(&server.loop, &server.signals);
    for (size_t i = 0; i < TASK_LIMIT; i++)
        task_init(&server.tasks[i], &server.loop, backend, session);
    int status = 0;
    while (status == 0 && !server.ended && !server.write_error)
        status = loop_turn(&server.loop, err);
    for (size_t i = 0; i < TASK_LIMIT; i++)
        task_end(&server.tasks[i]);
    buffer_free(&server.lines.partial);
    if (server.write_error && server.write_error != EPIPE)
        return error_set(err, server.write_error, "write to the client");
    return status;
}
